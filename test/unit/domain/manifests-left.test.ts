import { describe, expect, it } from 'vitest';
import { idOf } from '../../../src/domain/manifests/diff.js';
import { withClusterState, withIdentity } from '../../../src/domain/manifests/kept.js';
import { findLeft } from '../../../src/domain/manifests/left.js';
import { setbackOf } from '../../../src/domain/manifests/setback.js';
import { takeoverOf } from '../../../src/domain/manifests/takeover.js';

const IMAGE = { 'f:spec': { 'f:template': { 'f:spec': { 'f:containers': { 'k:{"name":"a"}': { 'f:image': {} } } } } } };
const RELEASE = { annotations: { 'meta.helm.sh/release-name': 'cni' } };

const by = (manager: string, fieldsV1: object = IMAGE, more = {}) => ({
  managedFields: [{ manager, fieldsV1, ...more }],
});

function object(kind: string, metadata = {}, body = {}) {
  const apiVersion = /Set$|Deployment/.test(kind) ? 'apps/v1' : 'v1';
  return { apiVersion, kind, metadata: { name: 'cni', namespace: 'kube-system', ...metadata }, ...body };
}

const daemonSet = (metadata = {}, image = 'cni:1', pod = {}) =>
  object('DaemonSet', metadata, { spec: { template: { spec: { containers: [{ name: 'a', image }], ...pod } } } });

describe('a takeover', () => {
  it.each([
    ['the Helm release cni', RELEASE],
    ['Helm', by('helm', {})],
    ["Flux's HelmRelease net", { ...RELEASE, labels: { 'helm.toolkit.fluxcd.io/name': 'net' } }],
    ['Flux', by('kustomize-controller', {})],
    ['Argo CD, as net:apps/DaemonSet', { annotations: { 'argocd.argoproj.io/tracking-id': 'net:apps/DaemonSet' } }],
    ['the inventory mine', { annotations: { 'config.k8s.io/owning-inventory': 'mine' } }],
    ['the manager tigera', { labels: { 'app.kubernetes.io/managed-by': 'tigera' } }],
    ['its owner Installation/default', { ownerReferences: [{ kind: 'Installation', name: 'default', uid: 'u' }] }],
    ['operator', by('operator')],
    [undefined, { labels: { 'app.kubernetes.io/managed-by': 'Helm' } }],
    [
      undefined,
      { ...RELEASE, ...by('talos', { 'f:metadata': { 'f:annotations': { 'f:meta.helm.sh/release-name': {} } } }) },
    ],
    [undefined, by('talosctl-linux-amd64')],
    [undefined, by('belay')],
    [undefined, by('kubectl-set')],
    [undefined, by('cainjector', { 'f:webhooks': {} })],
    [undefined, by('helm-controller', {}, { subresource: 'status' })],
  ])('is by %s for %j', (manager, metadata) => {
    expect(takeoverOf(daemonSet(metadata), daemonSet())?.by).toBe(manager);
  });
});

describe('a setback', () => {
  it.each([
    ['talos', 'cni:v1.10.0', 'cni:v1.9.0', true],
    ['talos', 'cni:1.10@sha256:a', 'mirror:5000/cni:1.9@sha256:b', true],
    ['talos', 'cni:v1.10.0', 'cni:v1.10.0-rc.1', true],
    ['talos', 'cni:v1.9.0', 'cni:v1.10.0', false],
    ['talos', 'cni:9f3a', 'cni:1c2b', false],
    ['talos', 'cni:v3', 'other:v1', false],
    ['kubectl-set', 'cni:v1.9.0', 'cni:v1.10.0', false],
    ['kubectl-set', 'cni:v3', 'other:v1', true],
    ['kubectl-set', 'cni:latest', 'cni:v1', true],
    ['kubectl-set', 'cni@sha256:a', 'cni:v1', true],
    ['kubectl-set', 'cni:v1-fix.2', 'cni:v1', true],
    ['kubectl-set', 'cni:latest', 'cni:latest', false],
  ])('after %s wrote %s, for %s: %s', (manager, from, to, isSetback) => {
    expect(setbackOf(daemonSet(by(manager), from), daemonSet({}, to), false) !== undefined).toBe(isSetback);
  });

  it('is allowed by the request only for an image that Talos wrote', () => {
    const lower = (manager: string) => setbackOf(daemonSet(by(manager), 'cni:2'), daemonSet(), true);
    expect([lower('talos'), lower('kubectl')]).toEqual([undefined, expect.any(String)]);
  });

  it('is seen in an init container that was renamed, and in a schema that was applied by hand', () => {
    const withInit = (name: string, image: string) => daemonSet({}, 'cni:1', { initContainers: [{ name, image }] });
    expect(setbackOf(withInit('new', 'init:2'), withInit('old', 'init:1'), false)).toContain('init:2');
    const definition = object('CustomResourceDefinition', by('kubectl', { 'f:spec': { 'f:versions': {} } }));
    expect(setbackOf(definition, object('CustomResourceDefinition'), false)).toContain('by hand');
  });
});

describe('beside a workload that Helm has taken over', () => {
  const partOf = (name: string) => ({ labels: { 'app.kubernetes.io/part-of': name } });
  const candidate = (source, manifest, live) => ({ id: idOf(manifest ?? live), source, manifest, live });
  const same = (source, one) => candidate(source, one, one);
  const workload = daemonSet({ ...partOf('cni'), ...RELEASE }, 'cni:1', { volumes: [{ configMap: { name: 'old' } }] });

  it.each([
    ['a Secret of its manifest', true, same('cni', object('Secret'))],
    ['an object that its new version dropped', true, candidate('cni', object('ConfigMap'), undefined)],
    ['its CRD in another manifest', true, same('crds', object('CustomResourceDefinition', partOf('cni')))],
    [
      'a ConfigMap that it mounts and no manifest holds',
      true,
      candidate(undefined, undefined, object('ConfigMap', { name: 'old' })),
    ],
    ['a Secret of another manifest', false, same('other', object('Secret'))],
    ['a Secret of another application', false, same('cni', object('Secret', partOf('dns')))],
    ['an object that only Talos has written', false, same('cni', object('ConfigMap', by('talos', {})))],
    [
      'a workload that was only scaled',
      false,
      same('cni', object('Deployment', by('kubectl', { 'f:spec': { 'f:replicas': {} } }))),
    ],
    ['a workload with an image set by hand', true, same('cni', object('Deployment', by('kubectl-set')))],
    ["kube-proxy's DaemonSet", false, same('cni', daemonSet({ name: 'kube-proxy', ...partOf('cni') }))],
  ])('%s is left: %s', (_, isLeft, other) => {
    const candidates = [candidate('cni', daemonSet(partOf('cni')), workload), other];
    expect(findLeft(candidates, { exclude: [], mayLower: false, helmReleases: [] }).has(other)).toBe(isLeft);
  });
});

describe('what the cluster owns', () => {
  it("includes an injected bundle in a list, a program's port, and a scale that the manifest does not name", () => {
    const held = {
      'f:webhooks': { 'k:{"name":"b"}': { 'f:clientConfig': { 'f:caBundle': {} } } },
      'f:spec': {
        'f:ports': {
          'k:{"port":53,"protocol":"TCP"}': { 'f:name': {} },
          'k:{"port":9,"protocol":"TCP"}': { '.': {}, 'f:port': {} },
        },
      },
    };
    const manifest = object('Thing', {}, { webhooks: [{ name: 'b' }, { name: 'c' }], spec: { ports: [{ port: 53 }] } });
    const live = object('Thing', by('injector', held), {
      webhooks: [{ name: 'a' }, { name: 'b', clientConfig: { caBundle: 'x', url: 'old' } }],
      spec: { replicas: 4, ports: [{ port: 53, name: 'dns' }, { port: 9 }] },
    });
    expect(withClusterState(manifest, live, { whole: true })).toEqual({
      ...manifest,
      webhooks: [{ name: 'b', clientConfig: { caBundle: 'x' } }, { name: 'c' }],
      spec: live.spec,
    });
    expect(withClusterState(manifest, live, { whole: false })).toEqual({
      ...manifest,
      spec: { ...manifest.spec, replicas: 4 },
    });
  });

  it('includes a scale that nobody is known to have set, but not one that Talos has', () => {
    const live = object('Deployment', by('talos', { 'f:spec': { 'f:replicas': {} } }), { spec: { replicas: 1 } });
    const manifest = object('Deployment', {}, { spec: { replicas: 3 } });
    expect(withClusterState(manifest, live, { whole: true })).toEqual(manifest);
    expect(withClusterState(manifest, { ...live, metadata: manifest.metadata }, { whole: true }).spec).toEqual(
      live.spec,
    );
  });

  it('includes the labels that a selector of expressions needs', () => {
    const spec = (selector, labels) => ({ spec: { selector, template: { metadata: { labels } } } });
    const selector = { matchExpressions: [{ key: 'era', operator: 'Exists' }] };
    const live = object('DaemonSet', {}, spec(selector, { era: 'old', gone: 'x' }));
    const manifest = object('DaemonSet', {}, spec({ matchLabels: { app: 'a' } }, { app: 'a' }));
    expect(withIdentity(manifest, live)).toEqual(object('DaemonSet', {}, spec(selector, { app: 'a', era: 'old' })));
  });
});
