import { describe, it } from 'vitest';
import { asManifest, cniChart, helmInstall } from '../../support/chart.js';
import { startEnvironment } from '../../support/environment.js';
import { eventually, nodes, type TestLab } from '../../support/lab.js';

const SYSTEM = '--namespace=kube-system';
const TARGET = 'v1.33.5';

const imageOf = async (lab: TestLab, ...object: string[]) =>
  (await lab.get(...object)).spec.template.spec.containers[0].image;
const messagesOf = ({ warnings }, reason: string) =>
  warnings.flatMap((warning) => (warning.reason === reason ? warning.message : [])).join('\n');

async function inline(lab: TestLab, objects: object[]) {
  const patch = { cluster: { inlineManifests: [{ name: 'own', contents: asManifest(objects) }] } };
  await lab.talosctl('cp-1', 'patch', 'machineconfig', '--mode=no-reboot', '--patch', JSON.stringify(patch));
}

describe.each(['v1.12.6', 'v1.13.9'])('with no settings, on Talos %s', { timeout: 400_000 }, (talos) => {
  it('a hop leaves the CNI that Helm has upgraded, and keeps the scale of CoreDNS', async ({ expect }) => {
    await using testEnv = await startEnvironment({ talos, nodes: nodes(1) });
    const { lab } = testEnv;
    await inline(lab, Object.values(cniChart('cni', 16)));
    await eventually('the CNI', () => lab.get('customresourcedefinition/routes.cni.example'));
    const { daemonSet, config, secret, definition } = cniChart('cni', 18);
    await helmInstall(lab.kubeconfig, 'cni', [daemonSet, config], '--force-conflicts');
    await lab.apply(secret, definition);
    await lab.kubectl('scale', SYSTEM, 'deployment/coredns', '--replicas=5');

    const { warnings } = (await testEnv.belay('plan', `--kubernetes=${TARGET}`, '--output=json')).json();
    expect(await testEnv.upgrade({ kubernetes: TARGET })).toBe('upgraded');

    expect(await imageOf(lab, 'daemonset/cni')).toBe('r.example/cni:v1.18.0');
    expect((await lab.get('configmap/cni')).data).toEqual(config.data);
    expect((await lab.get('secret/cni')).data).toEqual({ ca: btoa('ca-18') });
    expect((await lab.get('customresourcedefinition/routes.cni.example')).spec).toMatchObject(definition.spec);
    expect((await lab.get(SYSTEM, 'deployment/coredns')).spec.replicas).toBe(5);
    expect(await imageOf(lab, SYSTEM, 'daemonset/kube-proxy')).toContain(TARGET);
    for (const told of [{ warnings }, await testEnv.finished()]) {
      for (const name of ['DaemonSet/default/cni', 'Secret/default/cni', 'routes.cni.example', 'Helm release cni']) {
        expect(messagesOf(told, 'ManifestLeft')).toContain(name);
      }
    }
    expect(await testEnv.traces()).toEqual([]);
  });
});

it('a run ends without a kube-proxy that is excluded or taken over, and says so', { timeout: 400_000 }, async ({
  expect,
}) => {
  await using testEnv = await startEnvironment({ talos: 'v1.13.9', nodes: nodes(1) });
  const { lab } = testEnv;
  const manifests = { exclude: ['DaemonSet/kube-system/kube-proxy'] };
  expect(await testEnv.upgrade({ kubernetes: { version: TARGET, manifests } })).toBe('upgraded');
  expect(messagesOf(await testEnv.finished(), 'ManifestLeft')).toMatch(/stays at v1.33.4, not v1.33.5.*exclude/);

  await lab.kubectl('label', SYSTEM, 'daemonset/kube-proxy', 'kustomize.toolkit.fluxcd.io/name=network');
  expect(await testEnv.upgrade({ kubernetes: TARGET })).toBe('up-to-date');
  expect(await testEnv.upgrade({ kubernetes: 'v1.34.3' })).toBe('upgraded');
  expect(messagesOf(await testEnv.finished(), 'ManifestLeft')).toMatch(/stays at v1.33.4, not v1.34.3.*Flux/);
  expect(await imageOf(lab, SYSTEM, 'daemonset/kube-proxy')).toContain('v1.33.4');
});

it('a run tells what the sync deleted, though the wait for a workload is skipped', { timeout: 400_000 }, async ({
  expect,
}) => {
  await using testEnv = await startEnvironment({ talos: 'v1.13.9', nodes: nodes(1) });
  const { lab } = testEnv;
  await lab.kubectl('create', 'configmap', 'stray');
  const listed = '--patch={"data":{"default_stray__ConfigMap":""}}';
  await lab.kubectl('patch', SYSTEM, 'configmap/talos-bootstrap-manifests-inventory', listed);
  await lab.kubectl(
    'patch',
    SYSTEM,
    'deployment/coredns',
    '--field-manager=placer',
    '--patch={"spec":{"template":{"spec":{"nodeSelector":{"no":"node"}}}}}',
  );

  await testEnv.start({ kubernetes: { version: TARGET, manifests: { prune: true } } });
  const { waitingOn } = await testEnv.waitingOn('WorkloadNotReady');
  expect(waitingOn.map(({ reason }) => reason)).not.toContain('ManifestPruned');
  await testEnv.signal('skip');
  expect(await testEnv.outcome()).toBe('partial');
  expect(messagesOf(await testEnv.finished(), 'ManifestPruned')).toContain('ConfigMap/default/stray');
});
