import { describe, expect, it } from 'vitest';
import { cluster, path, planFor } from './cluster.js';

function single() {
  const observed = cluster({ cp: {} });
  const [cp] = observed.nodes;
  return { observed, cp, images: cp.machine.images };
}

describe('a Kubernetes hop', () => {
  it('keeps the repository and flavour of each image, and drops its digest', () => {
    const { observed, images } = single();
    images.kubelet.image = `registry.example:5000/kubelet:v1.33.4-slim@sha256:${'a'.repeat(64)}`;
    expect(planFor(observed, { kubernetes: 'v1.33.4' }).stages).toEqual([]);
    expect(planFor(observed, { kubernetes: 'v1.34.3' }).stages[0].nodes).toMatchObject([
      { images: { kubelet: 'registry.example:5000/kubelet:v1.34.3-slim' } },
    ]);
  });

  it('moves every component to imageRepository', () => {
    const kubernetes = { version: 'v1.33.4', imageRepository: 'registry.example/k8s' };
    expect(planFor(single().observed, { kubernetes }).stages[0].nodes).toMatchObject([
      {
        images: {
          kubelet: 'registry.example/k8s/kubelet:v1.33.4',
          'kube-proxy': 'registry.example/k8s/kube-proxy:v1.33.4',
        },
      },
    ]);
  });

  it('leaves out components that are switched off', () => {
    const { observed, cp, images } = single();
    images['kube-proxy'].disabled = images['kube-scheduler'].disabled = true;
    delete cp.pods['kube-scheduler'];
    const [hop] = planFor(observed, { kubernetes: 'v1.34.3' }).stages;
    expect(Object.keys(hop.nodes[0].images)).toEqual(['kube-apiserver', 'kube-controller-manager', 'kubelet']);
  });

  it('takes the running version where the config has no image', () => {
    const { observed, images } = single();
    for (const configured of Object.values(images)) configured.image = undefined;
    expect(planFor(observed, { kubernetes: 'v1.33.4' })).toMatchObject({ stages: [], problems: [] });
  });

  it("pins kube-proxy's image before a sync could roll out Talos' default", () => {
    const { observed, images } = single();
    images['kube-proxy'].image = undefined;
    const [hop] = planFor(observed, { kubernetes: 'v1.33.4' }, { unfinishedHop: 'v1.33.4' }).stages;
    expect(hop.nodes[0].images).toEqual({ 'kube-proxy': 'registry.k8s.io/kube-proxy:v1.33.4' });
  });

  it.each([
    ['runs the old image', { image: 'registry.k8s.io/kube-scheduler:v1.33.1', ready: true }],
    ['is not Ready', { image: 'registry.k8s.io/kube-scheduler:v1.33.4', ready: false }],
    ['has no mirror pod', undefined],
  ])('is not done with a component that is configured but %s', (_, pod) => {
    const { observed, cp } = single();
    cp.pods['kube-scheduler'] = pod;
    const [hop] = planFor(observed, { kubernetes: 'v1.33.4' }).stages;
    expect(hop.nodes[0].images).toEqual({ 'kube-scheduler': 'registry.k8s.io/kube-scheduler:v1.33.4' });
  });

  it.each([
    ['the DaemonSet is behind', { proxyImage: 'registry.k8s.io/kube-proxy:v1.32.4' }, {}],
    ['the run has not seen the hop through', {}, { unfinishedHop: 'v1.33.4' }],
  ])('owes the manifest sync when %s, unless it is off', (_, state, limits) => {
    const observed = { ...single().observed, ...state };
    const stages = (sync: boolean) =>
      planFor(observed, { kubernetes: { version: 'v1.33.4', manifests: { sync } } }, limits).stages;
    expect(stages(true)).toMatchObject([{ kind: 'kubernetes', to: 'v1.33.4', nodes: [], manifests: true }]);
    expect(stages(false)).toEqual([]);
  });

  it.each([
    ['named in kubernetes.manifests.exclude', {}, ['DaemonSet/kube-system/kube-proxy']],
    ['taken over by Flux', { proxyManager: 'Flux' }, []],
  ])('owes nothing to a kube-proxy that is %s, and says where it stays', (cause, state, exclude) => {
    const planAt = (proxy: string, version: string) => {
      const observed = { ...single().observed, proxyImage: `registry.k8s.io/kube-proxy:${proxy}`, ...state };
      return planFor(observed, { kubernetes: { version, manifests: { exclude } } });
    };
    expect(planAt('v1.32.4', 'v1.33.4')).toMatchObject({
      stages: [],
      leftBehind: [],
      warnings: [
        { reason: 'ManifestLeft', message: expect.stringContaining(`at v1.32.4, not v1.33.4: it is ${cause}`) },
      ],
    });
    expect(path(planAt('v1.32.4', 'v1.34.3'))).toEqual(['kubernetes v1.34.3: cp']);
    expect(planAt('v1.31.4', 'v1.35.4').problems).toMatchObject([
      { reason: 'VersionSkew', message: expect.stringContaining(cause) },
    ]);
  });

  it('is finished before any Talos work once it is half done', () => {
    const observed = cluster({ 'cp-1': { kubernetes: 'v1.34.1' }, 'cp-2': {}, 'cp-3': {} });
    expect(path(planFor(observed, { talos: 'v1.13.9', kubernetes: 'v1.35.4' }))).toEqual([
      'kubernetes v1.34.1: cp-2 cp-3',
      'talos v1.13.9: cp-1 cp-2 cp-3',
      'kubernetes v1.35.4: cp-1 cp-2 cp-3',
    ]);
  });

  it('is finished even when the request no longer names Kubernetes', () => {
    const observed = cluster({ cp: {}, w: { kubelet: 'v1.32.4' } });
    expect(path(planFor(observed, { talos: 'v1.13.9' }, { unfinishedHop: 'v1.33.4' }))).toEqual([
      'kubernetes v1.33.4: w',
      'talos v1.13.9: cp w',
    ]);
  });

  it('ends on the new patch when the target changes within its minor', () => {
    const plan = planFor(single().observed, { kubernetes: 'v1.34.5' }, { unfinishedHop: 'v1.34.3' });
    expect(path(plan)).toEqual(['kubernetes v1.34.5: cp']);
  });

  it('lets an old kubelet catch up a minor at a time, after Talos', () => {
    const plan = planFor(cluster({ cp: {}, w: { kubelet: 'v1.31.4' } }), { talos: 'v1.13.9', kubernetes: 'v1.33.4' });
    expect(path(plan)).toEqual(['talos v1.13.9: cp w', 'kubernetes v1.32.13: w', 'kubernetes v1.33.4: w']);
    expect(plan.stages[1]).toMatchObject({ manifests: false });
  });
});

it.each([
  ['a patch', 'v1.33.6', true],
  ['a new minor, where the scheduler must not be ahead of any API server', 'v1.34.3', undefined],
])('decides whether to set the scheduler with the API server in %s', (_, kubernetes, withScheduler) => {
  const { stages } = planFor(cluster({ cp: {}, w: {} }), { kubernetes });
  expect(stages[0].nodes.map((node) => node.withScheduler)).toEqual([withScheduler, undefined]);
});

it('verifies first what the config of a control plane sets to its version, and nothing that Talos chose', () => {
  const observed = cluster({ cp: {}, w: { kubelet: 'v1.32.4' } });
  for (const component of ['kube-scheduler', 'kubelet']) observed.nodes[0].machine.images[component].image = undefined;
  const [{ verifyFirst }] = planFor(observed, { kubernetes: 'v1.33.4' }).stages;
  expect(verifyFirst.map(({ component }) => component)).toEqual(['kube-apiserver', 'kube-controller-manager']);
});
