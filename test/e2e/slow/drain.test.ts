import { afterAll, afterEach, beforeAll, expect, it } from 'vitest';
import { startEnvironment, type TestEnvironment } from '../../support/environment.js';
import { eventually, nodes, workload } from '../../support/lab.js';
import { addTemporaryWorker } from '../../support/temporary-worker.js';

const BEHIND = { talos: 'v1.13.8' };

let testEnv: TestEnvironment;
beforeAll(async () => {
  testEnv = await startEnvironment({ talos: 'v1.13.9', nodes: nodes(1, 1) });
});
afterEach(() => testEnv.lab.kubectl('delete', 'deployments,pdb', '--all'));
afterAll(() => testEnv?.close());

const guarded = (name: string, node: string) =>
  testEnv.lab.deploy({ name, node, replicas: 1, budget: { minAvailable: 1 } });
const open = (name: string) => testEnv.lab.kubectl('patch', 'pdb', name, '--patch={"spec":{"minAvailable":0}}');
const podsOn = async (node: string) =>
  (await testEnv.lab.get('pods', `--field-selector=spec.nodeName=${node}`)).items.map((pod) => pod.metadata.labels.app);

// First, since the manifest sync would wait for kube-proxy's pods on the workers that other tests remove.
it('drains before a kubelet restart when asked to', async () => {
  await guarded('cache', 'w-1');
  await testEnv.start({ kubernetes: { version: 'v1.33.5', drain: true } });
  await testEnv.waitingOn('DisruptionBudget');
  expect(testEnv.lab.node('w-1').kubelet).toBe('v1.33.4');

  await open('cache');
  expect(await testEnv.outcome()).toBe('upgraded');
  expect(testEnv.lab.node('w-1')).toMatchObject({ kubelet: 'v1.33.5', boots: 0 });
  expect(await testEnv.traces()).toEqual([]);
});

it('warns of a budget that opens only after the cordon, and keeps trying until it does', async () => {
  const request = await addTemporaryWorker(testEnv, 'primary', BEHIND);
  await guarded('db', 'primary');
  await testEnv.start(request());
  const { warnings, state } = await testEnv.waitingOn('DisruptionBudget');
  expect(state).toBe('running');
  expect(warnings.map(({ message }) => message).join()).toContain('default/db');

  await open('db');
  expect(await testEnv.outcome()).toBe('upgraded');
  expect(await testEnv.traces()).toEqual([]);
});

it('evicts the other pods while one is held, and stays cordoned past its timeout', async () => {
  const request = await addTemporaryWorker(testEnv, 'storage', BEHIND);
  await Promise.all([
    guarded('a-manager', 'storage'),
    testEnv.lab.deploy({ name: 'user', node: 'storage', budget: false }),
  ]);
  await testEnv.start(request({ drain: { timeout: '2s' } }));
  await testEnv.blocked();
  await expect.poll(() => podsOn('storage')).toEqual(['a-manager']);
  expect(await testEnv.lab.cordoned()).toEqual(['storage']);

  await open('a-manager');
  expect(await testEnv.outcome()).toBe('upgraded');
});

it('waits for a volume that lingers, shows it, and goes on at the bound with a warning', async () => {
  const request = await addTemporaryWorker(testEnv, 'attached', BEHIND);
  await testEnv.lab.apply({
    apiVersion: 'storage.k8s.io/v1',
    kind: 'VolumeAttachment',
    metadata: { name: 'data', finalizers: ['csi.example/detach'] },
    spec: { attacher: 'csi.example', nodeName: 'attached', source: { persistentVolumeName: 'pv-data' } },
  });
  await testEnv.start(request({ drain: { timeout: '5s' } }));
  expect((await testEnv.waitingOn('VolumeAttached')).waitingOn[0]?.message).toBe(
    'attached still has pv-data attached.',
  );

  const { outcome, warnings } = await testEnv.finished();
  expect(outcome).toBe('upgraded');
  expect(warnings).toContainEqual(expect.objectContaining({ reason: 'VolumeAttached' }));
});

it('asks for a person when two budgets match one pod', async () => {
  const request = await addTemporaryWorker(testEnv, 'twice', BEHIND);
  await testEnv.lab.deploy({ name: 'app', node: 'twice', replicas: 1 });
  const [, budget] = workload({ name: 'app' });
  await testEnv.lab.apply({ ...budget, metadata: { name: 'second' } });
  await testEnv.start(request());
  expect(await testEnv.blocked()).toMatchObject({ reason: 'OverlappingBudgets', node: 'twice' });

  await testEnv.lab.kubectl('delete', 'pdb', 'second');
  await testEnv.signal('retry', { node: 'twice' });
  expect(await testEnv.outcome()).toBe('upgraded');
});

it('reports a dead worker that holds guarded pods, and goes on when it is skipped', async () => {
  const request = await addTemporaryWorker(testEnv, 'dead', BEHIND);
  await addTemporaryWorker(testEnv, 'live', BEHIND);
  await guarded('stuck', 'dead');
  await testEnv.lab.stopNode('dead');
  await testEnv.lab.kubectl('wait', 'node/dead', '--for=condition=Ready=Unknown', '--timeout=60s');
  await testEnv.start(request());
  const { warnings } = await testEnv.waitingOn('Unreachable');
  expect(warnings).toContainEqual(expect.objectContaining({ node: 'dead' }));
  expect(testEnv.tally().live).toEqual([0, 0]);

  await testEnv.signal('skip', { node: 'dead' });
  expect(await testEnv.outcome()).toBe('partial');
  expect(testEnv.tally()).toMatchObject({ dead: [0, 0], live: [1, 1] });
});

it('keeps a cordon that someone else set, and leaves Events on the Node', async () => {
  const request = await addTemporaryWorker(testEnv, 'theirs', BEHIND);
  await testEnv.lab.kubectl('cordon', 'theirs');
  expect(await testEnv.upgrade(request())).toBe('upgraded');
  expect(await testEnv.traces()).toEqual(['cordon theirs']);
  await expect
    .poll(() => testEnv.lab.kubectl('describe', 'node', 'theirs'))
    .toMatch(/UpgradeStarted[\s\S]*Upgraded .* belay/);
});

it('does not chase a pod that tolerates the cordon and comes straight back', async () => {
  const request = await addTemporaryWorker(testEnv, 'sticky', BEHIND);
  const [deployment] = workload({ name: 'operator', node: 'sticky', replicas: 1 });
  deployment.spec.template.spec.tolerations = [{ operator: 'Exists' }];
  await testEnv.lab.apply(deployment);
  await eventually('the pod', async () => (await podsOn('sticky')).length === 1);
  expect(await testEnv.upgrade(request())).toBe('upgraded');
});

it('evicts only the pods that podSelector matches', async () => {
  const request = await addTemporaryWorker(testEnv, 'picky', BEHIND);
  await Promise.all(
    ['goes', 'stays'].map((name) => testEnv.lab.deploy({ name, node: 'picky', replicas: 1, budget: false })),
  );
  let atInstall: string[] = [];
  testEnv.lab.intercept({ method: 'Upgrade', times: 1, before: async () => void (atInstall = await podsOn('picky')) });
  expect(await testEnv.upgrade(request({ drain: { podSelector: 'app=goes' } }))).toBe('upgraded');
  expect(atInstall).toEqual(['stays']);
});

it('overrides a budget at the timeout only if drain.force names it', async () => {
  const request = await addTemporaryWorker(testEnv, 'forced', BEHIND);
  await Promise.all([guarded('named', 'forced'), guarded('other', 'forced')]);
  await testEnv.start(request({ drain: { timeout: '2s', force: ['default/named'] } }));
  const causes = async () => (await testEnv.progress()).waitingOn.map(({ message }) => message);
  await expect.poll(causes).toEqual(['default/other allows 0 disruptions']);
  await expect.poll(() => podsOn('forced')).toEqual(['other']);
});
