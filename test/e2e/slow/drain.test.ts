import { afterAll, afterEach, beforeAll, expect, it, onTestFinished } from 'vitest';
import { startEnvironment, type TestEnvironment } from '../../support/environment.js';
import { eventually, nodes, workload } from '../../support/lab.js';
import { barePod, deployWith, nodeWebhook, uidOf } from '../../support/pods.js';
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

it('never deletes a pod that nothing would bring back, and waits for its budget', async () => {
  const request = await addTemporaryWorker(testEnv, 'bare', BEHIND);
  const uid = await barePod(testEnv.lab, { name: 'pet', node: 'bare', budget: { minAvailable: 1 } });
  await testEnv.start(request());
  const { warnings } = await testEnv.waitingOn('DisruptionBudget');
  expect(warnings).toContainEqual(expect.objectContaining({ reason: 'UnmanagedPods', node: 'bare' }));

  await open('pet');
  expect(await testEnv.outcome()).toBe('upgraded');
  expect(await uidOf(testEnv.lab, 'pet')).toBe(uid);
});

it('takes down one node at a time where pods that stay on each share a budget', async () => {
  const request = await addTemporaryWorker(testEnv, 'left', BEHIND);
  await addTemporaryWorker(testEnv, 'right', BEHIND);
  await barePod(testEnv.lab, { name: 'twin-a', app: 'twin', node: 'left' });
  await barePod(testEnv.lab, { name: 'twin-b', app: 'twin', node: 'right', budget: { minAvailable: 1 } });
  let release = () => {};
  const released = new Promise<void>((resolve) => (release = resolve));
  onTestFinished(testEnv.lab.intercept({ method: 'Reboot', before: () => released }));
  await testEnv.start(request({ nodes: { maxUnavailable: 2 } }));
  const { waitingOn } = await testEnv.waitingOn('DisruptionBudget');
  expect(waitingOn).toContainEqual(expect.objectContaining({ message: expect.stringContaining('needs them first') }));

  release();
  expect(await testEnv.outcome()).toBe('upgraded');
});

it('keeps emptyDir data when asked to, and goes on once its pod has been removed', async () => {
  const request = await addTemporaryWorker(testEnv, 'scratch', BEHIND);
  const volumes = [{ name: 'data', emptyDir: {} }];
  await deployWith(testEnv.lab, { name: 'cache', node: 'scratch', replicas: 1, budget: false }, { volumes });
  await testEnv.start(request({ drain: { emptyDirData: 'keep' } }));
  await testEnv.waitingOn('EmptyDirData');
  expect(await podsOn('scratch')).toEqual(['cache']);

  await testEnv.lab.kubectl('delete', 'deployment', 'cache');
  expect(await testEnv.outcome()).toBe('upgraded');
});

it('names pods that come back in spite of the cordon, and does not reboot them past their budget', async () => {
  const request = await addTemporaryWorker(testEnv, 'liked', BEHIND);
  await deployWith(testEnv.lab, { name: 'pair', node: 'liked' }, { tolerations: [{ operator: 'Exists' }] });
  await testEnv.start(request());
  const { warnings } = await testEnv.until('held by both', ({ waitingOn }) =>
    waitingOn.some(({ message }) => /default\/pair allows 1 disruption, and the reboot/.test(message)),
  );
  expect(warnings.map(({ message }) => message).join()).toMatch(/default\/pair allows 1 .* in spite of the cordon/);
  expect(testEnv.tally().liked).toEqual([0, 0]);

  await testEnv.lab.kubectl('delete', 'pdb', 'pair');
  expect(await testEnv.outcome()).toBe('upgraded');
});

it('goes on without a pod that never stops after drain.stopTimeout, with a warning', async () => {
  const request = await addTemporaryWorker(testEnv, 'lingers', BEHIND);
  const annotations = { 'belay.lab/stop-for': '1h' };
  const hung = { name: 'hung', node: 'lingers', replicas: 1, budget: false, annotations } as const;
  await deployWith(testEnv.lab, hung, { terminationGracePeriodSeconds: 3600 });
  await testEnv.start(request({ drain: { stopTimeout: '1s' } }));
  const { outcome, warnings } = await testEnv.finished();
  expect(outcome).toBe('upgraded');
  expect(warnings).toContainEqual(expect.objectContaining({ reason: 'StopTimedOut', node: 'lingers' }));
});

it('refuses a plan that would strand the only pod of a webhook on Nodes', async () => {
  const request = await addTemporaryWorker(testEnv, 'gatehouse', BEHIND);
  await testEnv.lab.deploy({ name: 'gate', node: 'gatehouse', replicas: 1, budget: false });
  await nodeWebhook(testEnv.lab, 'gate', 'gatehouse');
  await testEnv.start(request({ dryRun: true }));
  expect(await testEnv.outcome()).toMatch(/^failed: Draining gatehouse .* gate\.example\.com .* failurePolicy: Ignore/);
});

it("calls the legacy upgrade off when a guarded pod lands on the node during Talos' pull", async () => {
  const request = await addTemporaryWorker(testEnv, 'pulling', { ...BEHIND, pullTime: '1s' });
  let landed: Promise<unknown> | undefined;
  const land = async () => {
    await barePod(testEnv.lab, { name: 'late', node: 'pulling', budget: { minAvailable: 1 } });
    await testEnv.waitingOn('DisruptionBudget');
  };
  testEnv.lab.intercept({ method: 'Upgrade', times: 1, before: () => (landed = land()) });
  await testEnv.start(request({ talos: { version: 'v1.13.9', api: 'legacy' } }));
  await eventually('the call', () => landed !== undefined);
  await landed;
  expect(testEnv.tally().pulling).toEqual([0, 0]);

  await open('late');
  expect(await testEnv.outcome()).toBe('upgraded');
  expect(testEnv.tally().pulling).toEqual([1, 1]);
});
