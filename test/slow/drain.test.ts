import { afterAll, afterEach, beforeAll, expect, it } from 'vitest';
import { addGuest } from '../support/guest.js';
import { eventually, nodes, workload } from '../support/lab.js';
import { type Site, startSite } from '../support/site.js';

const BEHIND = { talos: 'v1.13.8' };

let site: Site;
beforeAll(async () => {
  site = await startSite({ talos: 'v1.13.9', nodes: nodes(1, 1) });
});
afterEach(() => site.lab.kubectl('delete', 'deployments,pdb', '--all'));
afterAll(() => site?.close());

const guarded = (name: string, node: string) =>
  site.lab.deploy({ name, node, replicas: 1, budget: { minAvailable: 1 } });
const open = (name: string) => site.lab.kubectl('patch', 'pdb', name, '--patch={"spec":{"minAvailable":0}}');
const podsOn = async (node: string) =>
  (await site.lab.get('pods', `--field-selector=spec.nodeName=${node}`)).items.map((pod) => pod.metadata.labels.app);

// First, since the manifest sync would wait for kube-proxy's pods on the workers that other tests remove.
it('drains before a kubelet restart when asked to', async () => {
  await guarded('cache', 'w-1');
  await site.start({ kubernetes: { version: 'v1.33.5', drain: true } });
  await site.waitingOn('DisruptionBudget');
  expect(site.lab.node('w-1').kubelet).toBe('v1.33.4');

  await open('cache');
  expect(await site.outcome()).toBe('upgraded');
  expect(site.lab.node('w-1')).toMatchObject({ kubelet: 'v1.33.5', boots: 0 });
  expect(await site.traces()).toEqual([]);
});

it('warns of a budget that opens only after the cordon, and keeps trying until it does (D2)', async () => {
  const request = await addGuest(site, 'primary', BEHIND);
  await guarded('db', 'primary');
  await site.start(request());
  const { warnings, state } = await site.waitingOn('DisruptionBudget');
  expect(state).toBe('running');
  expect(warnings.map(({ message }) => message).join()).toContain('default/db');

  await open('db');
  expect(await site.outcome()).toBe('upgraded');
  expect(await site.traces()).toEqual([]);
});

it('evicts the other pods while one is held, and stays cordoned past its timeout (D3)', async () => {
  const request = await addGuest(site, 'storage', BEHIND);
  await Promise.all([
    guarded('a-manager', 'storage'),
    site.lab.deploy({ name: 'user', node: 'storage', budget: false }),
  ]);
  await site.start(request({ drain: { timeout: '2s' } }));
  await site.blocked();
  await expect.poll(() => podsOn('storage')).toEqual(['a-manager']);
  expect(await site.lab.cordoned()).toEqual(['storage']);

  await open('a-manager');
  expect(await site.outcome()).toBe('upgraded');
});

it('waits for a volume that lingers, shows it, and goes on at the bound with a warning (D4)', async () => {
  const request = await addGuest(site, 'attached', BEHIND);
  await site.lab.apply({
    apiVersion: 'storage.k8s.io/v1',
    kind: 'VolumeAttachment',
    metadata: { name: 'data', finalizers: ['csi.example/detach'] },
    spec: { attacher: 'csi.example', nodeName: 'attached', source: { persistentVolumeName: 'pv-data' } },
  });
  await site.start(request({ drain: { timeout: '5s' } }));
  expect((await site.waitingOn('VolumeAttached')).waitingOn[0]?.message).toBe('attached still has pv-data attached.');

  const { outcome, warnings } = await site.finished();
  expect(outcome).toBe('upgraded');
  expect(warnings).toContainEqual(expect.objectContaining({ reason: 'VolumeAttached' }));
});

it('asks for a person when two budgets match one pod (D5)', async () => {
  const request = await addGuest(site, 'twice', BEHIND);
  await site.lab.deploy({ name: 'app', node: 'twice', replicas: 1 });
  const [, budget] = workload({ name: 'app' });
  await site.lab.apply({ ...budget, metadata: { name: 'second' } });
  await site.start(request());
  expect(await site.blocked()).toMatchObject({ reason: 'OverlappingBudgets', node: 'twice' });

  await site.lab.kubectl('delete', 'pdb', 'second');
  await site.signal('retry', { node: 'twice' });
  expect(await site.outcome()).toBe('upgraded');
});

it('reports a dead worker that holds guarded pods, and goes on when it is skipped (D6)', async () => {
  const request = await addGuest(site, 'dead', BEHIND);
  await addGuest(site, 'live', BEHIND);
  await guarded('stuck', 'dead');
  await site.lab.stopNode('dead');
  await site.lab.kubectl('wait', 'node/dead', '--for=condition=Ready=Unknown', '--timeout=60s');
  await site.start(request());
  const { warnings } = await site.waitingOn('Unreachable');
  expect(warnings).toContainEqual(expect.objectContaining({ node: 'dead' }));
  expect(site.tally().live).toEqual([0, 0]);

  await site.signal('skip', { node: 'dead' });
  expect(await site.outcome()).toBe('partial');
  expect(site.tally()).toMatchObject({ dead: [0, 0], live: [1, 1] });
});

it('keeps a cordon that someone else set, and leaves Events on the Node', async () => {
  const request = await addGuest(site, 'theirs', BEHIND);
  await site.lab.kubectl('cordon', 'theirs');
  expect(await site.upgrade(request())).toBe('upgraded');
  expect(await site.traces()).toEqual(['cordon theirs']);
  await expect
    .poll(() => site.lab.kubectl('describe', 'node', 'theirs'))
    .toMatch(/UpgradeStarted[\s\S]*Upgraded .* belay/);
});

it('does not chase a pod that tolerates the cordon and comes straight back', async () => {
  const request = await addGuest(site, 'sticky', BEHIND);
  const [deployment] = workload({ name: 'operator', node: 'sticky', replicas: 1 });
  deployment.spec.template.spec.tolerations = [{ operator: 'Exists' }];
  await site.lab.apply(deployment);
  await eventually('the pod', async () => (await podsOn('sticky')).length === 1);
  expect(await site.upgrade(request())).toBe('upgraded');
});

it('evicts only the pods that podSelector matches', async () => {
  const request = await addGuest(site, 'picky', BEHIND);
  await Promise.all(
    ['goes', 'stays'].map((name) => site.lab.deploy({ name, node: 'picky', replicas: 1, budget: false })),
  );
  let atInstall: string[] = [];
  site.lab.intercept({ method: 'Upgrade', times: 1, before: async () => void (atInstall = await podsOn('picky')) });
  expect(await site.upgrade(request({ drain: { podSelector: 'app=goes' } }))).toBe('upgraded');
  expect(atInstall).toEqual(['stays']);
});

it('overrides a budget at the timeout only if drain.force names it', async () => {
  const request = await addGuest(site, 'forced', BEHIND);
  await Promise.all([guarded('named', 'forced'), guarded('other', 'forced')]);
  await site.start(request({ drain: { timeout: '2s', force: ['default/named'] } }));
  const causes = async () => (await site.progress()).waitingOn.map(({ message }) => message);
  await expect.poll(causes).toEqual(['default/other allows 0 disruptions']);
  await expect.poll(() => podsOn('forced')).toEqual(['other']);
});
