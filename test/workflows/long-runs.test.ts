import { describe, expect, it } from 'vitest';
import { until } from '../support/fake-environment.js';
import {
  BOTH,
  CEPH,
  DOWN,
  events,
  FORBIDDEN,
  HOOKS,
  KUBERNETES,
  PDB,
  PHASES,
  reaches,
  TALOS,
  warningsOf,
  workersBehind,
} from './fixtures.js';
import { sharedEnvironment } from './shared-environment.js';

/** So low that a run continues as new at nearly every point at which it can. */
const SUGGEST_AT = 50;
const testEnv = sharedEnvironment({ 'limit.historyCount.suggestContinueAsNew': SUGGEST_AT });

describe.concurrent('continue-as-new', () => {
  it('repeats no step, and loses none', async () => {
    const cluster = testEnv.cluster({ workers: 3 });
    const kubernetes = { version: KUBERNETES.kubernetes, drain: true };
    const request = { ...BOTH, kubernetes, hooks: HOOKS, healthChecks: [CEPH], nodes: { maxUnavailable: 2 } };
    const run = await testEnv.start(cluster, request);
    const end = await run.end();

    expect((await run.histories()).length).toBeGreaterThan(6);
    const once = ['lock', 'beforeRun', 'afterRun', 'kube-apiserver', 'kube-proxy', 'manifests', 'unlock'];
    expect(once.map((verb) => cluster.did(verb).length)).toEqual(once.map(() => 1));
    expect(cluster.did('snapshot')).toHaveLength(end.stages.length);
    const counts = ['install', 'kubelet', 'cordon', 'release', 'beforeNode', 'afterNode'].map(
      (verb) => cluster.did(verb).length,
    );
    expect(counts).toEqual([4, 4, 8, 8, 8, 8]);
    expect(end).toMatchObject({
      outcome: 'upgraded',
      stages: [
        { done: 4, total: 4 },
        { done: 9, total: 9 },
      ],
    });
    expect(events(cluster)).toEqual(['started', 'finished']);
  });

  it('keeps a pause, the memo and the hooks that are owed', async () => {
    const cluster = workersBehind(testEnv, 1);
    cluster.hold('drain w-1', PDB);
    const run = await testEnv.start(cluster, { ...TALOS, hooks: HOOKS });
    await reaches(cluster, 'drain w-1');
    await run.signal('pause');
    await run.is('paused');
    await run.continueAsNew();
    expect((await run.handle.describe()).memo).toEqual({ format: 1, state: 'paused', ...TALOS });
    expect((await run.progress()).state).toBe('paused');
    await run.handle.cancel();
    expect((await run.end()).status).toBe('CANCELLED');
    expect(cluster.did(...PHASES)).toEqual([
      'beforeRun set',
      'beforeNode in w-1',
      'afterNode out w-1',
      'afterRun unset',
    ]);
  });

  it('keeps a block, its age and its answer', async () => {
    const cluster = workersBehind(testEnv, 1);
    cluster.node('w-1').fault = 'rollback';
    const run = await testEnv.start(cluster, TALOS);
    const { waitingOn } = await run.is('blocked');
    await run.continueAsNew();
    expect(await run.progress()).toMatchObject({ state: 'blocked', waitingOn });
    await Promise.all([...Array.from({ length: SUGGEST_AT }, () => run.signal('noise')), run.signal('retry')]);
    expect((await run.end()).outcome).toBe('upgraded');
    expect(events(cluster)).toEqual(['started', 'blocked', 'resumed', 'finished']);
  });

  it('keeps a blocked drain cordoned, and does not hold its lateness against the reboot', async () => {
    const cluster = workersBehind(testEnv, 1);
    cluster.hold('drain w-1', PDB);
    const run = await testEnv.start(cluster, { ...TALOS, drain: { timeout: '1s' } });
    await run.is('blocked');
    const comeBack = cluster.hold('verify w-1', DOWN);
    // The budget opens just as the node is taken up again, which the polls of the block soon bring about.
    cluster.hold('prepare w-1', () => void cluster.hold('drain w-1', () => undefined));
    expect(await run.waitsOn('Rebooting')).not.toHaveProperty('blocked');
    comeBack();
    await run.end();
    expect(cluster.did('cordon', 'uncordon')).toEqual(['cordon w-1']);
  });

  it('gives the slot of a blocked drain back when another worker has died meanwhile', async () => {
    const cluster = workersBehind(testEnv, 2);
    const other = Object.assign(cluster.node('w-2'), TALOS);
    const open = cluster.hold('drain w-1', PDB);
    const run = await testEnv.start(cluster, { ...TALOS, drain: { timeout: '1s' } });
    await run.is('blocked');
    await run.continueAsNew();
    other.ready = false;
    open();
    await run.waitsOn('WorkerDown');
    expect(cluster.did('uncordon', 'install')).toEqual(['uncordon w-1']);
    await run.handle.terminate();
  });

  it('keeps the history of a long block short', async () => {
    const cluster = workersBehind(testEnv, 1);
    const comeBack = cluster.hold('verify w-1', DOWN);
    const run = await testEnv.start(cluster, { ...TALOS, nodes: { timeout: '1s' } });
    await run.is('blocked');
    const before = (await run.histories()).length;
    await until(async () => (await run.histories()).length > before + 1, 1_000);
    comeBack();
    await run.end();
    expect(Math.max(...(await run.histories()).map((history) => history.events.length))).toBeLessThan(3 * SUGGEST_AT);
    expect(events(cluster)).toEqual(['started', 'blocked', 'resumed', 'finished']);
  });

  it('does not set an API server again that it has parked', async () => {
    const cluster = testEnv.cluster({ workers: 0 });
    const mended = cluster.hold('kube-apiserver cp-1', FORBIDDEN);
    const run = await testEnv.start(cluster, KUBERNETES);
    await run.is('blocked');
    await run.continueAsNew();
    mended();
    await run.signal('retry');
    await run.end();
    const events = (await run.histories()).flatMap((history) => history.events);
    const labels = events.map(
      (event) => event.activityTaskScheduledEventAttributes && Buffer.from(event.userMetadata.summary.data).toString(),
    );
    expect(labels.filter((label) => label === '"configure kube-apiserver on cp-1"')).toHaveLength(1);
  });

  it('keeps a request that has yet to be judged', async () => {
    const cluster = workersBehind(testEnv, 1);
    const run = await testEnv.start(cluster, TALOS);
    await run.signal('pause');
    await run.shows(({ generation }) => generation === 1);
    const readable = cluster.hold('check');
    await run.signal('request', { talos: 'v1.13.10' });
    await run.continueAsNew();
    readable();
    await run.signal('resume');
    expect(await run.end()).toMatchObject({ outcome: 'upgraded', target: { talos: 'v1.13.10' } });
  });

  it('keeps the progress of the last health checks', async () => {
    const cluster = workersBehind(testEnv, 1);
    const rebuilt = cluster.hold('health', () => (cluster.did('reboot').length > 0 ? FORBIDDEN : undefined));
    const run = await testEnv.start(cluster, { ...TALOS, healthChecks: [CEPH] });
    const { waitingOn } = await run.is('blocked');
    cluster.reached.clear();
    await run.continueAsNew();
    await reaches(cluster, 'health');
    expect((await run.progress()).waitingOn).toEqual(waitingOn);
    rebuilt();
    await run.signal('retry');
    expect((await run.end()).outcome).toBe('upgraded');
  });

  it('keeps the block on a verified node that is down', async () => {
    const cluster = workersBehind(testEnv, 2);
    cluster.onEffect = (effect) => effect === 'release w-2' && (cluster.node('w-1').silent = true);
    const run = await testEnv.start(cluster, { ...TALOS, nodes: { timeout: '1s' } });
    const { waitingOn } = await run.is('blocked');
    await run.continueAsNew();
    expect(await run.progress()).toMatchObject({ state: 'blocked', waitingOn });
    cluster.node('w-1').silent = false;
    await run.end();
    expect(events(cluster)).toEqual(['started', 'blocked', 'resumed', 'finished']);
  });

  it('never happens while aborting', async () => {
    const cluster = workersBehind(testEnv, 1);
    const comeBack = cluster.hold('verify w-1', DOWN);
    const run = await testEnv.start(cluster, TALOS);
    await reaches(cluster, 'verify w-1');
    await run.signal('abort');
    const { runId } = await run.handle.describe();
    await Promise.all(Array.from({ length: SUGGEST_AT }, () => run.signal('noise')));
    comeBack();
    const end = await run.end();
    expect([end.outcome, (await run.handle.describe()).runId, warningsOf(end, 'LeftInCluster')]).toEqual([
      'aborted',
      runId,
      [],
    ]);
  });

  it('carries 1,000 nodes in half of the 512 KB that a payload may have', async () => {
    const cluster = testEnv.cluster({ workers: 0 });
    for (let n = 0; n < 1000; n++) cluster.add(`ip-10-0-${n}.eu-west-1.compute.internal`);
    const run = await testEnv.start(cluster, { talos: { version: TALOS.talos, schematic: 'a'.repeat(64) } });
    await run.signal('pause');
    await reaches(cluster, 'pull');
    await run.continueAsNew();
    const { events: history } = await run.handle.fetchHistory();
    expect(history[0].workflowExecutionStartedEventAttributes.input.payloads[1].data.length).toBeLessThan(256 * 1024);
    expect((await run.progress()).stages).toMatchObject([{ total: 1001 }]);
    await run.handle.terminate();
  });
});
