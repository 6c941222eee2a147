import { afterAll, beforeAll, expect, it } from 'vitest';
import { eventually, nodes, startTestLab, type TestLab } from '../support/lab.js';
import { EMBEDDED, helm, MONITORED, OUTSIDE } from './helm.js';

let lab: TestLab;

function definition(group: string, version: string, kind: string) {
  const plural = `${kind.toLowerCase()}s`;
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  const versions = [{ name: version, served: true, storage: true, schema }];
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}` },
    spec: { group, scope: 'Namespaced', names: { kind, plural }, versions },
  };
}

function volumeOn(node: string) {
  const here = { key: 'kubernetes.io/hostname', operator: 'In', values: [node] };
  const spec = {
    capacity: { storage: '10Gi' },
    accessModes: ['ReadWriteOnce'],
    local: { path: '/var/mnt/belay' },
    nodeAffinity: { required: { nodeSelectorTerms: [{ matchExpressions: [here] }] } },
  };
  return { apiVersion: 'v1', kind: 'PersistentVolume', metadata: { name: node }, spec };
}

beforeAll(async () => {
  lab = await startTestLab({ nodes: nodes(1, 1) });
  await lab.apply(
    definition('talos.dev', 'v1alpha1', 'ServiceAccount'),
    definition('monitoring.coreos.com', 'v1', 'PodMonitor'),
    definition('monitoring.coreos.com', 'v1', 'PrometheusRule'),
    volumeOn('w-1'),
  );
  await lab.kubectl('wait', '--for=condition=Established', '--timeout=60s', '--all', 'crd');
  await lab.kubectl('label', 'namespace', 'default', 'pod-security.kubernetes.io/enforce=restricted');
});
afterAll(() => lab?.close());

const install = (values: object) => helm(['upgrade', '--install', 'belay'], values, lab.kubeconfig);
const SELECTOR = '--selector=app.kubernetes.io/name=belay';

/** Each worker's Node once it is Ready, or else why it is not. */
async function workers(): Promise<string[]> {
  const { items } = await lab.get('pods', SELECTOR);
  const placeOf = ({ spec, status: { conditions = [], phase } }) => {
    const isReady = conditions.some(({ type, status }) => type === 'Ready' && status === 'True');
    return isReady ? spec.nodeName : (conditions.find(({ reason }) => reason)?.reason ?? phase);
  };
  return items.map(placeOf).sort();
}

const drain = (node: string) =>
  lab.kubectl('drain', node, '--timeout=45s', '--delete-emptydir-data', SELECTOR.replace('selector', 'pod-selector'));

it('runs two restricted workers on different nodes, which move when their node is drained', async () => {
  await install({ ...OUTSIDE, ...MONITORED });
  await expect.poll(workers).toEqual(['cp-1', 'w-1']);
  expect(await lab.get('serviceaccounts.talos.dev', 'belay-talos')).toMatchObject({ spec: { roles: ['os:admin'] } });
  expect((await lab.get('podmonitors,prometheusrules', '--selector=release=prometheus')).items).toHaveLength(2);

  await drain('w-1');
  await expect.poll(workers).toEqual(['cp-1', 'cp-1']);
  await lab.kubectl('uncordon', 'w-1');
}, 180_000);

it('brings the embedded Temporal back to the cordoned node that has its volume', async () => {
  await install(EMBEDDED);
  await eventually('the claim to be bound', async () => (await lab.get('pvc', 'belay')).status.phase === 'Bound');
  await expect.poll(workers).toEqual(['w-1']);

  await drain('w-1');
  await expect.poll(workers).toEqual(['w-1']);
  expect(await lab.cordoned()).toEqual(['w-1']);

  await install({ ...EMBEDDED, embedded: { enabled: true, nodeLocal: false } });
  await expect.poll(workers).toEqual(['Unschedulable']);
}, 180_000);
