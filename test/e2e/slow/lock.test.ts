import { copyFile, readFile, writeFile } from 'node:fs/promises';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { parse, stringify } from 'yaml';
import { startEnvironment, type TestEnvironment } from '../../support/environment.js';
import { eventually, nodes } from '../../support/lab.js';
import { addTemporaryWorker } from '../../support/temporary-worker.js';

const BEHIND = { talos: 'v1.13.8' };

let testEnv: TestEnvironment;
beforeAll(async () => {
  testEnv = await startEnvironment({ talos: 'v1.13.9', nodes: nodes(1) }, { tapped: true });
});
afterAll(() => testEnv?.close());

/** Starts a run that has the lock and has touched nothing. */
async function startPaused(request: object) {
  await testEnv.temporal.client.workflow.signalWithStart('cluster-upgrade', {
    workflowId: 'cluster-upgrade-lab',
    taskQueue: 'cluster-upgrade',
    args: [request],
    signal: 'pause',
  });
  await eventually('the lock', async () => (await testEnv.traces()).includes('lock'));
}

async function replaceTalosconfig(change: (path: string) => Promise<void>) {
  const original = await readFile(testEnv.lab.talosconfig);
  const restore = () => writeFile(testEnv.lab.talosconfig, original);
  onTestFinished(restore);
  await change(testEnv.lab.talosconfig);
  return restore;
}

it('keeps a second name for the same cluster out until the first run is over', async () => {
  const request = await addTemporaryWorker(testEnv, 'shared', BEHIND);
  await replaceTalosconfig(async (path) => {
    const config = parse(await readFile(path, 'utf8'));
    await writeFile(
      path,
      stringify({ ...config, contexts: { ...config.contexts, alias: { ...config.contexts.lab } } }),
    );
  });
  await startPaused(request());
  const alias = await testEnv.temporal.client.workflow.start('cluster-upgrade', {
    workflowId: 'cluster-upgrade-alias',
    taskQueue: 'cluster-upgrade',
    args: [request()],
  });
  await expect
    .poll(() => alias.query('progress'))
    .toMatchObject({
      state: 'blocked',
      waitingOn: [{ reason: 'Locked', message: expect.stringContaining('cluster-upgrade-lab') }],
    });

  await testEnv.signal('resume');
  expect(await testEnv.outcome()).toBe('upgraded');
  expect(await alias.result()).toMatchObject({ outcome: 'up-to-date' });
  expect(testEnv.tally().shared).toEqual([1, 1]);
});

it('fails a run that has lost its lock, without touching a node', async () => {
  const request = await addTemporaryWorker(testEnv, 'spared', BEHIND);
  await startPaused(request());
  expect((await testEnv.belay('unlock', 'lab', '--yes')).output).toContain('cluster-upgrade-lab');
  await testEnv.signal('resume');

  expect(await testEnv.outcome()).toMatch(/^failed: This run has lost the lock/);
  expect(testEnv.tally().spared).toEqual([0, 0]);
  expect(await testEnv.traces()).toEqual([]);
});

it('waits for an active tuppr upgrade, and says so', async () => {
  const request = await addTemporaryWorker(testEnv, 'patient', BEHIND);
  const group = 'tuppr.home-operations.com';
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  await testEnv.lab.apply({
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `talosupgrades.${group}` },
    spec: {
      group,
      scope: 'Cluster',
      names: { kind: 'TalosUpgrade', plural: 'talosupgrades' },
      versions: [{ name: 'v1alpha1', served: true, storage: true, schema }],
    },
  });
  const tuppr = (phase: string) =>
    testEnv.lab.apply({
      apiVersion: `${group}/v1alpha1`,
      kind: 'TalosUpgrade',
      metadata: { name: 'all' },
      status: { phase },
    });
  await eventually('the resource', () => tuppr('Upgrading').then(() => true));
  await testEnv.start(request());
  expect(await testEnv.waitingOn('TupprActive')).toMatchObject({ state: 'waiting' });
  expect(await testEnv.traces()).toEqual([]);

  // It wakes again once the lock is taken.
  testEnv.tap.intercept({ method: 'POST', path: /leases/, times: 1, after: () => tuppr('Pending') });
  await tuppr('Completed');
  await testEnv.until('held again', ({ waitingOn }) => waitingOn.some(({ message }) => message.includes('(Pending)')));
  expect(testEnv.tally().patient).toEqual([0, 0]);

  await tuppr('Completed');
  expect(await testEnv.outcome()).toBe('upgraded');
});

it('retries an uncordon that fails, and counts the node only once it is confirmed', async () => {
  const request = await addTemporaryWorker(testEnv, 'stubborn', BEHIND);
  const mend = testEnv.tap.intercept({
    method: 'PATCH',
    body: /"unschedulable":null/,
    before: () => ({ status: 503 }),
  });
  await testEnv.start(request());
  expect((await testEnv.waitingOn('KubernetesError')).stages).toMatchObject([{ done: 0 }]);

  mend();
  expect(await testEnv.outcome()).toBe('upgraded');
  expect(await testEnv.traces()).toEqual([]);
});

it('asks for a person when Kubernetes forbids the cordon', async () => {
  const request = await addTemporaryWorker(testEnv, 'forbidden', BEHIND);
  testEnv.tap.intercept({ method: 'PATCH', path: /nodes\/forbidden/, times: 1, before: () => ({ status: 403 }) });
  await testEnv.start(request());
  expect(await testEnv.blocked()).toMatchObject({ reason: 'Forbidden', node: 'forbidden' });

  await testEnv.signal('retry');
  expect(await testEnv.outcome()).toBe('upgraded');
});

it('reads a replaced talosconfig again, and reports an expired one as that', async () => {
  const request = await addTemporaryWorker(testEnv, 'renewed', BEHIND);
  await testEnv.lab.deploy({ node: 'renewed', replicas: 1, budget: { minAvailable: 1 } });
  await testEnv.start(request());
  await testEnv.waitingOn('DisruptionBudget');

  const expired = await testEnv.lab.issueTalosconfig({ expires: new Date(Date.now() - 1_000) });
  await replaceTalosconfig((path) => copyFile(expired, path));
  expect(await testEnv.blocked()).toMatchObject({ reason: 'CredentialsExpired' });

  await testEnv.lab.kubectl('delete', 'deployment,pdb', 'web');
  await copyFile(await testEnv.lab.issueTalosconfig(), testEnv.lab.talosconfig);
  expect(await testEnv.outcome()).toBe('upgraded');
});
