import { NativeConnection, Worker } from '@temporalio/worker';
import { beforeAll, describe, expect, it } from 'vitest';
import { DEFAULT_TASK_QUEUE, workflowIdOf } from '../../../src/api/cluster-upgrade.js';
import { fleetIdOf } from '../../../src/api/fleet-upgrade.js';
import { blocked, done } from '../../../src/api/outcome.js';
import { migrateRuns } from '../../../src/client/index.js';
import { fakeActivities } from '../../support/fake-activities.js';
import { FakeCluster, type Obstacle } from '../../support/fake-cluster.js';
import { FakeRun, until } from '../../support/fake-environment.js';
import { stepsOf } from '../../support/fake-fleet.js';
import { startTemporal, type TestTemporal, workflowBundle } from '../../support/temporal.js';
import { CLUSTERS, DATABASE, jobOf, type RecordedCluster, readRecording } from './recording.js';

/** Runs that were left in a step that takes its time, and what the new run shows of its node while it still does. */
const IN_A_STEP = [
  ['draining', 'drain w-1', 'draining'],
  ['about-to-install', 'install w-1', 'installing'],
  ['installing', 'reboot w-1', 'rebooting'],
  ['in-node-hook', 'beforeNode second w-1', 'pending'],
  ['in-run-hook', 'beforeRun second', 'pending'],
  ['in-after-hook', 'afterNode second cp-1', 'pending'],
  ['cleaning-up', 'afterRun second', 'done'],
] as const;

const STILL_HELD: [cluster: string, step: string, obstacle?: Obstacle][] = [
  ...IN_A_STEP.map(([name, step]): [string, string] => [name, step]),
  ['in-api-server', 'kube-apiserver cp-2'],
  ['in-kubelet', 'kubelet w-1'],
  ['in-kubelet-drain', 'drain w-1'],
  ['in-manifests', 'manifests'],
  ['drain-timed-out', 'drain w-1'],
  ['continued-in-drain', 'drain w-1'],
  ['hook-failed', 'beforeRun second', blocked({ reason: 'Held', message: 'It exited with 1.' })],
  ['unhealthy', 'health'],
  ['aborting', 'reboot cp-1'],
  ['aborted-twice', 'reboot cp-1'],
  ['fleet-in-flight-1', 'reboot cp-1'],
  ['fleet-to-abort-1', 'reboot cp-1'],
];

const clusters = new Map<string, RecordedCluster>();
const releases = new Map<string, () => void>();
let temporal: TestTemporal;

beforeAll(async () => {
  for (const { name, nodes, ...state } of JSON.parse(String(await readRecording(CLUSTERS)))) {
    const cluster = Object.assign(new FakeCluster(name, { controlPlanes: 0, workers: 0 }), state);
    for (const node of nodes) cluster.add(node.name, node);
    clusters.set(name, cluster);
  }
  for (const [name, step, obstacle] of STILL_HELD) releases.set(name, clusters.get(name).hold(step, obstacle));

  temporal = await startTemporal({ restore: await readRecording(DATABASE) });
  const { failed } = await migrateRuns(temporal.client);
  if (failed.length > 0) throw new Error(JSON.stringify(failed));

  const connection = await NativeConnection.connect({ address: temporal.address });
  const worker = await Worker.create({
    connection,
    taskQueue: DEFAULT_TASK_QUEUE,
    activities: withRecordedJobs(fakeActivities(clusters)),
    workflowBundle: await workflowBundle(),
    maxHeartbeatThrottleInterval: '500ms',
  });
  const running = worker.run();
  return async () => {
    worker.shutdown();
    await running;
    await connection.close();
    await temporal.stop();
  };
});

/** A Job of 0.1.0 is found again only under the same name. */
function withRecordedJobs(fakes: ReturnType<typeof fakeActivities>) {
  return {
    ...fakes,
    async runHook(call, input) {
      const { jobs } = clusters.get(call.cluster);
      jobs[jobOf(call, input)] ??= 'running';
      return jobs[jobOf(call, input)] === 'complete' ? done() : fakes.runHook(call, input);
    },
  };
}

function situation(name: string, workflowId = workflowIdOf(name)) {
  const run = new FakeRun(temporal.client, temporal.client.workflow.getHandle(workflowId));
  return { run, cluster: clusters.get(name), release: releases.get(name) };
}

const fleet = (name: string) => situation(name, fleetIdOf(name)).run;
const repeated = (list: string[]) => list.filter((item, place) => list.indexOf(item) !== place);
const told = ({ notifications }: FakeCluster) => notifications.map(({ event }) => event);
const installs = (cluster: FakeCluster) => cluster.did('install').map((effect) => effect.split(' ')[1]);

/** No effect and no Job came twice, but for those of a node that was `retried`. Every before hook got its after hook. */
function expectAllDoneOnce(cluster: RecordedCluster, { retried = '' } = {}) {
  const jobs = Object.keys(cluster.jobs).map((job) => job.split('/')[0]);
  // The one snapshot of 0.1.0 may be from an earlier stage, so the new run takes its own.
  const effects = cluster.effects.filter((effect) => effect !== 'health' && effect !== 'snapshot');
  expect([...repeated(effects), ...repeated(jobs)].filter((effect) => !effect.endsWith(` ${retried}`))).toEqual([]);
  const hooks = (side: string) =>
    effects.flatMap((effect) => (effect.startsWith(side) ? effect.slice(side.length) : []));
  expect(hooks('after').sort()).toEqual(hooks('before').sort());
  expect(cluster.leftovers).toEqual([]);
}

async function expectUpgraded(name: string, news = ['started', 'finished'], options = {}) {
  const { run, cluster } = situation(name);
  const end = await run.end();
  expect(end).toMatchObject({ status: 'COMPLETED', outcome: 'upgraded' });
  expect(end.nodes.map(({ step }) => step)).toEqual(cluster.nodes.map(() => 'done'));
  expect(end.stages.map(({ done }) => done)).toEqual(end.stages.map(({ total }) => total));
  expect(told(cluster)).toEqual(news);
  expectAllDoneOnce(cluster, options);
  expect(cluster.did('beforeRun')).toHaveLength(2);
  // The silences were cut short to their tail.
  expect(cluster.leases.at(-1)).toBe(5 * 60_000);
  return end;
}

const THROUGH_A_BLOCK = ['started', 'blocked', 'resumed', 'finished'];

describe.concurrent('a run that 0.1.0 began', { timeout: 180_000 }, () => {
  it.for(IN_A_STEP)('goes on from where it was: %s', async ([name, step, shown]) => {
    const { run, cluster, release } = situation(name);
    const before = [...cluster.effects];
    await until(() => cluster.reached.has(step));
    expect((await run.progress()).nodes.at(-1)).toMatchObject({ name: 'w-1', step: shown });
    expect(cluster.effects).toEqual(before);
    release();
    const { stages } = await expectUpgraded(name);
    expect(stages).toEqual([{ kind: 'talos', to: 'v1.13.9', done: 2, total: 2 }]);
    expect(cluster.did('beforeNode')).toHaveLength(4);
  });

  it.for([
    ['in-api-server', 'kube-apiserver cp-2', 12],
    ['in-kubelet', 'kubelet w-1', 7],
    ['in-kubelet-drain', 'drain w-1', 7],
    ['in-manifests', 'manifests', 7],
  ] as const)('finishes its Kubernetes hop: %s', async ([name, step, steps]) => {
    const { cluster, release } = situation(name);
    await until(() => cluster.reached.has(step));
    release();
    expect((await expectUpgraded(name)).stages).toMatchObject([{ done: steps }]);
    // The new run takes a snapshot of its own only if it has a control plane still to change.
    const snapshots = name === 'in-api-server' ? ['snapshot', 'snapshot'] : ['snapshot'];
    expect(cluster.did('manifests', 'snapshot')).toEqual([...snapshots, 'manifests']);
  });

  it.for(['hook-ended-unseen', 'released-unseen', 'run-now', 'soak-skipped-offline', 'never-ran'])(
    'finishes by itself: %s',
    (name) => expectUpgraded(name),
  );

  it('runs after hooks that no before hook had announced', async () => {
    const { run, cluster } = situation('only-after-hooks');
    await run.end();
    const owed = ['afterNode first w-1', 'afterNode second w-1', 'afterRun first', 'afterRun second'];
    expect(cluster.did('afterNode', 'afterRun').slice(2)).toEqual(owed);
  });

  it('stays outside its window', async () => {
    const { run, cluster } = situation('outside-window');
    await run.waitsOn('OutsideWindow');
    expect(cluster.effects).toEqual(['lock']);
    await run.signal('run-now');
    await expectUpgraded('outside-window');
  });

  it('stays paused, for the same reason', async () => {
    const { run, cluster } = situation('paused');
    const { conditions } = await run.is('paused');
    expect(conditions).toContainEqual(expect.objectContaining({ type: 'Paused', message: 'Lunch.' }));
    expect(installs(cluster)).toEqual(['cp-1']);
    await run.signal('resume');
    await expectUpgraded('paused');
  });

  it('soaks again', async () => {
    const { run } = situation('soaking');
    await run.waitsOn('Soaking');
    await run.signal('skip');
    await expectUpgraded('soaking');
  });

  it('stays blocked on a node that was rolled back', async () => {
    const { run, cluster } = situation('blocked');
    await until(() => cluster.reached.has('retry w-1'));
    expect(await run.waitsOn('RolledBack')).toMatchObject({ node: 'w-1', blocked: true });
    await run.signal('retry');
    await expectUpgraded('blocked', THROUGH_A_BLOCK, { retried: 'w-1' });
    expect(installs(cluster)).toEqual(['cp-1', 'w-1', 'w-1']);
  });

  it.for(['drain-timed-out', 'continued-in-drain', 'hook-failed', 'unhealthy'])(
    'stays blocked, and does not say so again: %s',
    async (name) => {
      const { run, cluster, release } = situation(name);
      expect((await run.waitsOn('Held')).blocked).toBe(true);
      expect(told(cluster).at(-1)).toBe('blocked');
      release();
      await run.signal('retry');
      await expectUpgraded(name, THROUGH_A_BLOCK);
    },
  );

  it('obeys a retry that came while no worker ran', async () => {
    await expectUpgraded('retried-offline', THROUGH_A_BLOCK, { retried: 'w-1' });
    expect(installs(clusters.get('retried-offline'))).toEqual(['cp-1', 'w-1', 'w-1']);
  });

  it.for([
    ['skipped', ['cp-1', 'w-2'], /^Skipped \(Its disk is dying.\)/],
    ['skipped-offline', ['cp-1', 'w-1'], /^Skipped: w-1: RolledBack/],
  ] as const)('leaves out the node that was skipped: %s', async ([name, installed, warning]) => {
    const { run, cluster } = situation(name);
    const end = await run.end();
    expect(end.outcome).toBe('partial');
    expect(end.nodes[1]).toMatchObject({ name: 'w-1', step: 'skipped' });
    expect(end.warnings).toContainEqual(expect.objectContaining({ message: expect.stringMatching(warning) }));
    expect(installs(cluster)).toEqual(installed);
    expect(cluster.did('afterNode')).toHaveLength(cluster.did('beforeNode').length);
  });

  it('has all that it carried over continue-as-new', async () => {
    const { run, cluster } = situation('continued');
    await until(() => cluster.reached.has('retry w-1'));
    await run.signal('retry');
    expect((await run.is('paused')).stages).toMatchObject([{ done: 1, total: 3 }]);
    await run.signal('resume');
    await expectUpgraded('continued', THROUGH_A_BLOCK, { retried: 'w-1' });
  });

  it('keeps its verdicts, and judges a request that came while no worker ran', async () => {
    const { run, cluster } = situation('requests');
    const end = await run.end();
    expect(end.requests.map(({ verdict }) => verdict)).toEqual([
      'accepted',
      'accepted',
      'unchanged',
      'rejected',
      'accepted',
    ]);
    expect(end.requests.at(-1)).toMatchObject({
      id: 'late',
      message: expect.stringMatching(/^It changed kubernetes\./),
    });
    expect(end).toMatchObject({ outcome: 'upgraded', generation: 3, target: { kubernetes: 'v1.34.3' } });
    expectAllDoneOnce(cluster);
  });

  it('only plans, in a dry run', async () => {
    const { run, cluster } = situation('dry-run');
    expect(await run.end()).toMatchObject({ outcome: 'planned', plan: { stages: [{ kind: 'talos' }] } });
    expect(cluster.effects).toEqual([]);
  });

  it('sees its node through before it ends its abort', async () => {
    const { run, cluster, release } = situation('aborting');
    await until(() => cluster.reached.has('reboot cp-1'));
    expect((await run.progress()).state).toBe('aborting');
    release();
    expect((await run.end()).failure).toEqual({ type: 'Aborted', message: 'Wrong night.' });
    expect(cluster.did('release')).toEqual(['release cp-1']);
    expectAllDoneOnce(cluster);
  });

  it('waits for no node after a second abort', async () => {
    const { run, cluster } = situation('aborted-twice');
    expect((await run.end()).warnings).toMatchObject([{ reason: 'LeftInCluster', node: 'cp-1' }]);
    expect(cluster.did('afterNode', 'afterRun')).toHaveLength(4);
  });

  it('ends as cancelled, with its drain undone', async () => {
    const { run, cluster } = situation('cancelled-offline');
    expect((await run.end()).status).toBe('CANCELLED');
    expect(cluster.did('uncordon', 'install')).toEqual(['install cp-1', 'uncordon w-1']);
    expectAllDoneOnce(cluster);
  });

  it('does not go on if it was ending with a failure', async () => {
    const { run, cluster } = situation('failing');
    expect((await run.end()).failure.message).toBe('The lock is lost.');
    expect(installs(cluster)).toEqual([]);
    expect(cluster.did('afterRun')).toHaveLength(2);
  });
});

describe.concurrent('a fleet that 0.1.0 began', { timeout: 180_000 }, () => {
  async function expectBothUpgraded(name: string) {
    expect(stepsOf(await fleet(name).end())).toEqual(['upgraded', 'upgraded']);
    for (const wave of [1, 2]) expectAllDoneOnce(clusters.get(`${name}-${wave}`));
  }

  it.for([
    ['fleet-approval', 'Approval', 'approve'],
    ['fleet-soak', 'Soaking', 'skip'],
  ])('still waits between its waves: %s', async ([name, reason, answer]) => {
    const run = fleet(name);
    const { since } = await run.waitsOn(reason);
    expect(new Date(since).getTime()).toBeLessThan((await run.handle.describe()).startTime.getTime());
    expect(stepsOf(await run.progress())).toEqual(['upgraded', 'pending']);
    await run.signal(answer);
    await expectBothUpgraded(name);
  });

  it('obeys an approval that came while no worker ran, past continue-as-new', () =>
    expectBothUpgraded('fleet-continued'));

  it('follows the run that took over from its child', async () => {
    const { cluster, release } = situation('fleet-in-flight-1');
    await until(() => cluster.reached.has('reboot cp-1'));
    expect(stepsOf(await fleet('fleet-in-flight').progress())).toEqual(['running', 'pending']);
    release();
    await expectBothUpgraded('fleet-in-flight');
  });

  it('can abort that run', async () => {
    const { run, release } = situation('fleet-to-abort-1');
    await fleet('fleet-to-abort').signal('abort');
    await run.is('aborting');
    release();
    expect(stepsOf(await fleet('fleet-to-abort').end())).toEqual(['aborted', 'pending']);
  });

  it('stays blocked on a cluster whose run a person terminated', async () => {
    const run = fleet('fleet-blocked');
    expect(stepsOf(await run.is('blocked'))).toEqual(['failed', 'pending']);
    await run.signal('skip');
    expect(stepsOf(await run.end())).toEqual(['skipped', 'upgraded']);
  });

  it('plans again if it was still planning, and stays paused', async () => {
    const run = fleet('fleet-planning');
    expect(stepsOf(await run.is('paused'))).toEqual(['pending', 'pending']);
    await run.signal('resume');
    await expectBothUpgraded('fleet-planning');
  });
});
