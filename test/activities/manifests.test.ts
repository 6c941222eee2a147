import { beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { parseDocument } from 'yaml';
import { diffManifests } from '../../src/operations/manifests-diff.js';
import { type HopBench, ONCE, startHopBench } from '../support/hop.js';
import { eventually } from '../support/lab.js';

const DEFAULTS = { sync: true, prune: false, recreate: [] };
const DNS = 'Service/kube-system/kube-dns';
const DNS_PATH = /\/services\/kube-dns/;
const SYSTEM = '--namespace=kube-system';

let bench: HopBench;

beforeAll(async () => {
  bench = await startHopBench({ talos: 'v1.13.9' });
  return () => bench.close();
});

function sync(options = {}, call = {}, version = 'v1.33.4', mayLower = true) {
  const input = { nodes: [bench.ref('cp-1')], version, mayLower, manifests: { ...DEFAULTS, ...options } };
  return bench.act('syncManifests', input, call);
}

const diff = () => diffManifests(bench.cluster, [bench.ref('cp-1')], DEFAULTS);
const finding = (reason, text) => ({ reason, message: expect.stringContaining(text) });
const inventory = async () => (await bench.lab.get(SYSTEM, 'configmap/talos-bootstrap-manifests-inventory')).data;
const configMap = (name, data) => ({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name }, data });

/** The calls that changed something while `work` ran. */
async function writesOf(work) {
  const from = bench.tap.calls.length;
  await work();
  const isWrite = ({ method, path }) => method !== 'GET' && !/dryRun=All|selfsubjectreviews/.test(path);
  return bench.tap.calls
    .slice(from)
    .filter(isWrite)
    .map(({ method, path }) => `${method} ${path.split('?')[0]}`);
}

async function configure(path, value) {
  const machine = bench.cluster.machine(bench.ref('cp-1'));
  const config = parseDocument((await machine.config('v1alpha1')).text);
  config.setIn(path, value);
  await machine.applyConfig(config.toString(), Date.now() + 30_000);
}

/** Makes these objects Talos' inline manifest. */
const inline = (...objects) =>
  configure(
    ['cluster', 'inlineManifests'],
    [{ name: 'own', contents: objects.map((o) => JSON.stringify(o)).join('\n---\n') }],
  );

it('syncs text that YAML would not give back as it was', async () => {
  const data = { checksum: '12e45678', script: '  indented\nnot indented\n', octal: '0o17', empty: '' };
  await inline({ ...configMap('awkward', data), metadata: { name: 'awkward', namespace: 'default' } });
  onTestFinished(async () => {
    await inline();
    await sync({ prune: true });
  });
  await expect.poll(sync).toMatchObject({ kind: 'done' });
  await bench.lab.kubectl('patch', 'configmap/awkward', '--patch={"data":{"checksum":"x","script":"x"}}');
  expect(await sync()).toMatchObject({ kind: 'done' });
  expect((await bench.lab.get('configmap/awkward')).data).toEqual(data);
});

/** Creates an object as an earlier manifest would have, then makes `desired` its manifest until the test ends. */
async function drift(live, desired) {
  await bench.lab.apply(live);
  await inline(desired);
  onTestFinished(async () => {
    await inline();
    await sync({ prune: true });
  });
}

/** Gives the DNS Service another spec than its manifest's, under another field manager. */
async function replaceDns(spec) {
  await bench.lab.kubectl('delete', SYSTEM, 'service/kube-dns', '--ignore-not-found');
  await bench.lab.apply({
    apiVersion: 'v1',
    kind: 'Service',
    metadata: { name: 'kube-dns', namespace: 'kube-system' },
    spec,
  });
}

const moveDns = () => replaceDns({ clusterIP: '10.96.0.53', ports: [{ name: 'dns', port: 53, protocol: 'UDP' }] });
const dnsAddress = async () => (await bench.lab.get(SYSTEM, 'service/kube-dns')).spec.clusterIP;

describe('by server-side apply, once every node runs Talos 1.13', () => {
  behavesInEitherMode('PATCH');

  it("cures an apply that is invalid only beside an earlier writer's fields by replacing the object", async () => {
    await replaceDns({ clusterIP: '10.96.0.10', ports: [{ name: 'dns', port: 5353, protocol: 'UDP' }] });
    const writes = await writesOf(async () => {
      expect((await sync()).value).toMatchObject([finding('ManifestReplaced', 'Duplicate value')]);
    });
    expect(writes).toEqual(['PUT /api/v1/namespaces/kube-system/services/kube-dns']);
  });

  it("keeps Talos' inventory, and prunes only when asked, and never a Namespace", async () => {
    const namespace = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'cni' } };
    await inline(namespace, configMap('cni', {}));
    await sync();
    expect(await inventory()).toMatchObject({ _cni__Namespace: '', default_cni__ConfigMap: '' });

    await inline();
    expect(await writesOf(sync)).toEqual([]);
    expect((await sync({ prune: true })).value).toMatchObject([
      finding('NotPruned', 'never deletes a Namespace'),
      finding('ManifestPruned', 'ConfigMap/default/cni'),
    ]);
    expect(await inventory()).not.toHaveProperty('default_cni__ConfigMap');
    await bench.lab.kubectl(
      'patch',
      SYSTEM,
      'configmap/talos-bootstrap-manifests-inventory',
      '--patch={"data":{"_cni__Namespace":null}}',
    );
  });

  it('does not prune a cluster-scoped object that Talos also listed with a namespace', async () => {
    const key = 'kube-system_system__coredns_rbac.authorization.k8s.io_ClusterRole';
    const patch = JSON.stringify({ data: { [key]: '' } });
    await bench.lab.kubectl('patch', SYSTEM, 'configmap/talos-bootstrap-manifests-inventory', '--patch', patch);
    const writes = await writesOf(() => sync({ prune: true }));
    expect(writes).toEqual(['PATCH /api/v1/namespaces/kube-system/configmaps/talos-bootstrap-manifests-inventory']);
    expect(await inventory()).not.toHaveProperty([key]);
  });

  it('is called off when the machine configs are not at its version', async () => {
    expect(await sync({}, ONCE, 'v1.33.5')).toEqual({ kind: 'done', value: 'changed' });
  });

  it('does not lower a kube-proxy that was set by hand, unless the request allows that', async () => {
    const image = 'kube-proxy=registry.k8s.io/kube-proxy:v1.33.9';
    await bench.lab.kubectl('set', 'image', SYSTEM, 'daemonset/kube-proxy', image);
    expect(await sync({}, ONCE, 'v1.33.4', false)).toMatchObject({
      kind: 'blocked',
      findings: [finding('Downgrade', 'from v1.33.9 down to v1.33.4')],
    });
    expect(await sync()).toMatchObject({ kind: 'done' });
  });
});

describe('by PUT, while a node runs Talos 1.12', () => {
  beforeAll(async () => {
    await bench.lab.addNode('old', { talos: 'v1.12.6' });
    await eventually('the watch to show it', async () => (await bench.cluster.nodes.all()).length === 3);
    await sync();
  });

  behavesInEitherMode('PUT');

  it('rolls out kube-proxy, and names the dead node that holds it up', async () => {
    await bench.lab.stopNode('old');
    await configure(['cluster', 'proxy', 'image'], 'registry.k8s.io/kube-proxy:v1.33.3');
    await eventually('old to be named', async () => {
      const { findings } = await sync({}, ONCE, 'v1.33.3');
      return findings.some(({ message }) => /kube-proxy has not rolled out.*not Ready: old\./.test(message));
    });

    await bench.lab.startNode('old');
    expect(await sync({}, {}, 'v1.33.3')).toEqual({ kind: 'done', value: [] });
    const { items } = await bench.lab.get(SYSTEM, 'pods', '--selector=k8s-app=kube-proxy');
    expect(items.map(({ spec }) => spec.containers[0].image)).toEqual(Array(3).fill(expect.stringMatching(/v1.33.3$/)));
  }, 120_000);
});

function behavesInEitherMode(method) {
  it('writes nothing to a cluster that is in step', async () => {
    expect(await diff()).toEqual([]);
    expect(await writesOf(sync)).toEqual([]);
  });

  it('shows the plan an older CNI that a sync would bring back, and changes it only in the sync', async () => {
    const cni = (image) => {
      const labels = { app: 'cni' };
      const template = { metadata: { labels }, spec: { containers: [{ name: 'cni', image }] } };
      const spec = { selector: { matchLabels: labels }, template };
      return { apiVersion: 'apps/v1', kind: 'DaemonSet', metadata: { name: 'cni' }, spec };
    };
    await drift(cni('r.example/cni:2'), cni('r.example/cni:1'));

    bench.tap.intercept({ path: /daemonsets\/cni\?dryRun/, times: 1, before: () => ({ status: 409 }) });
    const planned = await writesOf(async () => {
      expect(await diff()).toMatchObject([finding('ManifestDiffers', 'image r.example/cni:2 → r.example/cni:1')]);
    });
    expect(planned).toEqual([]);
    expect(await writesOf(sync)).toContain(`${method} /apis/apps/v1/namespaces/default/daemonsets/cni`);
    expect(await diff()).toEqual([]);
  });

  it('recreates a binding whose role has changed without being asked', async () => {
    const binding = (name) => ({
      apiVersion: 'rbac.authorization.k8s.io/v1',
      kind: 'RoleBinding',
      metadata: { name: `team:${method}` },
      roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name },
    });
    await drift(binding('edit'), binding('view'));
    expect((await sync()).value).toMatchObject([finding('ManifestRecreated', 'cannot change roleRef')]);
    expect((await bench.lab.get(`rolebinding/team:${method}`)).roleRef.name).toBe('view');
  });

  it('recreates the DNS Service only when it is named, and survives a crash after the delete', async () => {
    await moveDns();
    const unasked = await writesOf(async () => {
      expect(await sync()).toMatchObject({ kind: 'blocked', findings: [finding('ManifestRejected', `add ${DNS} to`)] });
    });
    expect(unasked).toEqual([]);

    const stopDropping = bench.tap.intercept({ method: 'DELETE', path: DNS_PATH, after: () => 'drop' });
    expect(await sync({ recreate: [DNS] }, ONCE)).toMatchObject({ kind: 'waiting' });
    stopDropping();
    await expect(dnsAddress()).rejects.toThrow('NotFound');

    expect(await sync()).toMatchObject({ kind: 'done' });
    expect(await dnsAddress()).toBe('10.96.0.10');
  });

  it('deletes nothing on a 403 or a 500, nor when the new address is taken', async () => {
    await moveDns();
    const squatter = { clusterIP: '10.96.0.10', ports: [{ port: 1 }] };
    const writes = await writesOf(async () => {
      for (const [status, kind] of [
        [403, 'blocked'],
        [500, 'waiting'],
      ]) {
        bench.tap.intercept({ method, path: DNS_PATH, times: 1, before: () => ({ status }) });
        expect(await sync({ recreate: [DNS] }, ONCE)).toMatchObject({ kind });
      }
      await bench.lab.apply({ apiVersion: 'v1', kind: 'Service', metadata: { name: 'squatter' }, spec: squatter });
      expect((await sync({ recreate: [DNS] })).findings).toMatchObject([finding('ManifestRejected', 'squatter has')]);
    });
    expect(writes).toEqual([]);

    await bench.lab.kubectl('delete', 'service/squatter');
    expect((await sync({ recreate: [DNS] })).value).toMatchObject([finding('ManifestRecreated', DNS)]);
  });

  it('writes nothing when one manifest is plainly wrong, and shows nothing of a Secret', async () => {
    const secret = { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'key' }, stringData: { a: 'b' } };
    await bench.lab.apply(secret, configMap('fine', { a: '1' }));
    await inline(configMap('fine', { a: '2' }), { ...secret, data: { password: ['s3cret'] } });

    const writes = await writesOf(async () => {
      const outcome = await sync({ recreate: ['Secret/default/key'] }, { pollMs: 5_000 });
      expect(outcome).toMatchObject({ kind: 'blocked', findings: [finding('ManifestRejected', 'Secret/default/key')] });
      expect(JSON.stringify([outcome, await diff()])).not.toContain('s3cret');
    });
    expect(writes).toEqual([]);
    await inline();
    await sync({ prune: true });
  });
}
