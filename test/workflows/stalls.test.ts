import { randomUUID } from 'node:crypto';
import { expect, it } from 'vitest';
import { UpgradeHandle } from '../../src/client/upgrade-handle.js';
import { FakeRun, until } from '../support/fake-environment.js';
import { fleetOf, holdHalfWay, smallClusters, startFleet, stepsOf } from '../support/fake-fleet.js';
import { DOWN, reaches, TALOS, warningsOf, workersBehind } from './fixtures.js';
import { sharedEnvironment } from './shared-environment.js';

const testEnv = sharedEnvironment({ 'frontend.WorkflowPauseEnabled': true });

const payload = (encoding: string, data: string) => ({
  payloads: [{ metadata: { encoding: Buffer.from(encoding) }, data: Buffer.from(data) }],
});
const ENCRYPTED = payload('binary/encrypted', 'xx');
const about = (workflowId: string) => ({ namespace: 'default', workflowId, requestId: randomUUID() });

function signalRaw({ handle: { workflowId } }: FakeRun, signalName: string, input: object) {
  const signal = { ...about(workflowId), workflowExecution: { workflowId }, signalName, input };
  return testEnv.client.workflowService.signalWorkflowExecution(signal);
}

async function heldRun() {
  const cluster = workersBehind(testEnv, 1);
  const comeBack = cluster.hold('verify w-1', DOWN);
  const run = await testEnv.start(cluster, TALOS);
  await reaches(cluster, 'verify w-1');
  return { run, comeBack, status: () => new UpgradeHandle(testEnv.client, cluster.name).status() };
}

it.concurrent.each([
  ['pause', 'by a codec', ENCRYPTED],
  ['request', 'by a codec', ENCRYPTED],
  ['skip', 'as broken JSON', payload('json/plain', '{"node":')],
])('ignores a signal %s that was encoded %s, and goes on', async (name, _, input) => {
  const { run, comeBack } = await heldRun();
  await signalRaw(run, name, input);
  comeBack();
  const end = await run.end();
  expect([end.outcome, warningsOf(end, 'SignalIgnored')]).toEqual([
    'upgraded',
    [expect.stringMatching(`^${name} was ignored: the worker cannot decode its input`)],
  ]);
});

it.concurrent.each(['cluster-upgrade', 'fleet-upgrade'])(
  'refuses a start of %s that was encoded by a codec',
  async (name) => {
    const { client } = testEnv;
    const workflowId = `${name}-encoded`;
    const start = { workflowType: { name }, taskQueue: { name: 'cluster-upgrade' }, input: ENCRYPTED };
    await client.workflowService.startWorkflowExecution({ ...about(workflowId), ...start });
    const { failure } = await new FakeRun(client, client.workflow.getHandle(workflowId)).end();
    expect(failure).toMatchObject({ type: 'Refused', message: expect.stringContaining('binary/encrypted') });
  },
);

it.concurrent('shows a workflow task that keeps failing as such, and does not blame the worker', async () => {
  const { run, status } = await heldRun();
  // The SDK itself throws on a name with its own prefix.
  await signalRaw(run, '__temporal_x', undefined);
  const { stale } = await until(
    () => status().then((found) => found.stale?.reason === 'WorkflowTaskFailing' && found),
    300,
  );
  expect(stale.message).toContain('reserved prefix');
  await run.handle.terminate();
});

it.concurrent('shows a run that Temporal has paused as open, to a person and to its fleet', async () => {
  const [cluster] = smallClusters(testEnv, 1);
  const { reached, release } = holdHalfWay(cluster);
  const fleet = await startFleet(testEnv, fleetOf([[cluster]]));
  await reached();
  const upgrade = new UpgradeHandle(testEnv.client, cluster.name);
  await testEnv.client.workflowService.pauseWorkflowExecution({ ...about(upgrade.workflowId), reason: 'test' });
  expect(await upgrade.status()).toMatchObject({ closedAt: undefined, stale: { reason: 'PausedInTemporal' } });
  await fleet.shows((progress) => stepsOf(progress)[0] === 'paused');
  release();
  await testEnv.client.workflowService.unpauseWorkflowExecution({ ...about(upgrade.workflowId), reason: 'test' });
  expect([(await fleet.end()).outcome, cluster.did('install')]).toEqual(['upgraded', ['install cp-1']]);
});
