import { setTimeout as sleep } from 'node:timers/promises';
import { activityInfo } from '@temporalio/activity';
import { describe, expect, it } from 'vitest';
import { Trouble } from '../../src/api/finding.js';
import { done, waiting } from '../../src/api/outcome.js';
import type { FakeCluster } from '../support/fake-cluster.js';
import { type FakeRun, until } from '../support/fake-environment.js';
import {
  CEPH,
  closedWindow,
  DOWN,
  does,
  events,
  FORBIDDEN,
  HOOKS,
  KUBERNETES,
  PDB,
  reaches,
  statusOf,
  TALOS,
  UNHEALTHY,
  workersBehind,
} from './fixtures.js';
import { sharedEnvironment } from './shared-environment.js';

const testEnv = sharedEnvironment();

const NO_COVER = waiting({ reason: 'EtcdUnhealthy', message: 'The member on cp-2 does not answer.' });
const TWO_AT_ONCE = { ...TALOS, nodes: { maxUnavailable: 2 } };

/** Waits for the run to report `reason`, or to do what it should not have, so that a broken rule fails promptly. */
function waitsOnOrDoes(run: FakeRun, reason: string, cluster: FakeCluster, effect: string) {
  return run.shows(
    ({ waitingOn }) => waitingOn.some((wait) => wait.reason === reason) || cluster.effects.includes(effect),
  );
}

async function pause(run: FakeRun): Promise<void> {
  await run.signal('pause');
  await run.shows((progress) => statusOf(progress, 'Paused') === 'True');
}

describe.concurrent('time without a worker', () => {
  it('is not held against a node', async () => {
    const timeoutMs = 20_000;
    const cluster = workersBehind(testEnv, 1);
    const stopWorker = await testEnv.startWorker(cluster.name);
    let stopped: Promise<void> | undefined;
    // The outage falls within the first look. The second is begun after it, and still finds the drain unfinished.
    const looks = new Set<string>();
    cluster.hold('drain w-1', () => {
      stopped ??= stopWorker();
      return looks.add(activityInfo().activityId).size <= 2 ? PDB : undefined;
    });
    const request = { ...TALOS, drain: { timeout: `${timeoutMs}ms` } };
    const run = await testEnv.start(cluster, request, { taskQueue: cluster.name });
    await reaches(cluster, 'drain w-1');
    await Promise.all([stopped, sleep(timeoutMs)]);

    const stopSpare = await testEnv.startWorker(cluster.name);
    await run.end().finally(stopSpare);
    expect(events(cluster)).toEqual(['started', 'finished']);
  });
});

describe.concurrent('a control plane', () => {
  it('is not cordoned while etcd cannot spare it', async () => {
    const cluster = testEnv.cluster({ workers: 1 });
    const recover = cluster.hold('etcd cp-1', NO_COVER);
    const run = await testEnv.start(cluster, TALOS);
    await waitsOnOrDoes(run, 'EtcdUnhealthy', cluster, 'cordon cp-1');
    expect(cluster.did('cordon')).toEqual([]);
    recover();
    expect((await run.end()).outcome).toBe('upgraded');
  });

  it('is not installed on when etcd has become unwell during its drain', async () => {
    const cluster = testEnv.cluster({ workers: 1 });
    const recover = cluster.hold('etcd cp-1', () => (cluster.node('cp-1').cordoned ? NO_COVER : undefined));
    const run = await testEnv.start(cluster, TALOS);
    await waitsOnOrDoes(run, 'EtcdUnhealthy', cluster, 'install cp-1');
    expect(cluster.did('cordon', 'install')).toEqual(['cordon cp-1']);
    recover();
    expect((await run.end()).outcome).toBe('upgraded');
  });

  it('that an earlier run left installed waits for the one before it', async () => {
    const cluster = testEnv.cluster({ controlPlanes: 3, workers: 0 });
    const at = new Date().toISOString();
    const target = { purpose: 'talos', image: 'ghcr.io/siderolabs/installer:v1.13.9', version: TALOS.talos } as const;
    for (const name of ['cp-1', 'cp-2']) {
      const sent = { at, api: 'lifecycle' } as const;
      const claim = { format: 1, run: 'earlier', at, ...target, bootId: '0', cordoned: true, sent, installed: 'yes' };
      Object.assign(cluster.node(name), { cordoned: true, claim });
    }
    const comeBack = cluster.hold('verify cp-1', DOWN);
    const run = await testEnv.start(cluster, TALOS);
    await run.waitsOn('Rebooting');
    comeBack();
    await run.end();
    expect(cluster.did('reboot', 'release')).toEqual(
      ['cp-1', 'cp-2', 'cp-3'].flatMap((node) => [`reboot ${node}`, `release ${node}`]),
    );
  });

  it.each([
    ['Talos', TALOS],
    ['Kubernetes', KUBERNETES],
  ])('gets no new %s before the etcd snapshot is taken', async (_, request) => {
    const cluster = testEnv.cluster();
    cluster.hold('snapshot cp-1');
    const run = await testEnv.start(cluster, request);
    await waitsOnOrDoes(run, 'Held', cluster, 'unlock');
    expect(cluster.effects).toEqual(['lock']);
    await run.signal('abort');
  });
});

describe.concurrent('the budget', () => {
  it('admits only as many workers as it has slots left', async () => {
    const cluster = workersBehind(testEnv, 3);
    Object.assign(cluster.node('w-3'), { ready: false, ...TALOS });
    const comeBack = cluster.hold('verify w-1', DOWN);
    const run = await testEnv.start(cluster, TWO_AT_ONCE);
    await waitsOnOrDoes(run, 'Rebooting', cluster, 'cordon w-2');
    expect(cluster.did('cordon')).toEqual(['cordon w-1']);
    cluster.node('w-3').ready = true;
    comeBack();
    expect((await run.end()).outcome).toBe('upgraded');
  });

  it('is asked again after the health checks, which may have taken long', async () => {
    const cluster = workersBehind(testEnv, 3);
    const other = Object.assign(cluster.node('w-3'), TALOS);
    const rebuilt = cluster.hold('health', () => (cluster.did('reboot').length > 0 ? UNHEALTHY : undefined));
    const run = await testEnv.start(cluster, { ...TALOS, healthChecks: [CEPH] });
    await run.waitsOn('HealthCheckFalse');
    other.ready = false;
    rebuilt();
    await run.waitsOn('WorkerDown');
    expect(cluster.did('cordon')).toEqual(['cordon w-1']);
    await run.signal('abort');
  });
});

describe.concurrent('a worker', () => {
  it('is not cordoned before its before hooks have run', async () => {
    const cluster = workersBehind(testEnv, 1);
    await (await testEnv.start(cluster, { ...TALOS, hooks: HOOKS })).end();
    expect(cluster.did('beforeNode', 'cordon')).toEqual(['beforeNode in w-1', 'cordon w-1']);
  });

  it('is not cordoned before it has the image, though another node has proved it', async () => {
    const cluster = workersBehind(testEnv, 2);
    const slow = waiting({ reason: 'Pulling', message: 'w-2 is still pulling.' });
    const pulled = cluster.hold('pull w-2', () => (cluster.did('install').length > 0 ? slow : done(['w-1'])));
    const run = await testEnv.start(cluster, TALOS);
    await waitsOnOrDoes(run, 'Pulling', cluster, 'cordon w-2');
    expect(cluster.did('cordon')).toEqual(['cordon w-1']);
    pulled();
    expect((await run.end()).outcome).toBe('upgraded');
  });

  it('is not installed on while its volumes detach', async () => {
    const cluster = workersBehind(testEnv, 1);
    cluster.hold('drain w-1', done({ volumes: true, down: [] }));
    const detached = cluster.hold('volumes w-1');
    const run = await testEnv.start(cluster, TALOS);
    await waitsOnOrDoes(run, 'Held', cluster, 'install w-1');
    expect(cluster.did('install')).toEqual([]);
    detached();
    expect((await run.end()).outcome).toBe('upgraded');
  });

  it('stays cordoned when the run gives up on its new kubelet', async () => {
    const cluster = testEnv.cluster();
    cluster.hold('kubelet w-1', FORBIDDEN);
    const run = await testEnv.start(cluster, { kubernetes: { version: KUBERNETES.kubernetes, drain: true } });
    await run.is('blocked');
    await run.signal('abort');
    await run.end();
    expect(cluster.node('w-1').cordoned).toBe(true);
  });
});

describe.concurrent('pause and abort', () => {
  it.each(['pause', 'abort'])('%s stops a node whose drain ends at that very moment', async (signal) => {
    const cluster = workersBehind(testEnv, 1);
    let endDrain: (outcome: unknown) => void;
    cluster.hold('drain w-1', () => new Promise((resolve) => (endDrain = resolve)));
    const run = await testEnv.start(cluster, TALOS);
    await reaches(cluster, 'drain w-1');
    await run.signal(signal);
    await run.shows((progress) => progress.state === 'aborting' || statusOf(progress, 'Paused') === 'True');
    endDrain(done({ volumes: false, down: [] }));
    await until(() => cluster.did('uncordon', 'install').length > 0);
    expect(cluster.did('uncordon', 'install')).toEqual(['uncordon w-1']);
  });

  it('pause keeps the manifests from being synced after the last kubelet', async () => {
    const cluster = testEnv.cluster();
    const ready = cluster.hold('kubelet w-1');
    const run = await testEnv.start(cluster, KUBERNETES);
    await reaches(cluster, 'kubelet w-1');
    await pause(run);
    ready();
    await run.is('paused');
    await run.signal('abort');
    await run.end();
    expect(cluster.did('manifests')).toEqual([]);
  });
});

describe.concurrent('trouble on one node', () => {
  it('that blocks the run stops the drain of another, and admits no more', async ({ expect }) => {
    const cluster = workersBehind(testEnv, 3);
    cluster.hold('verify w-1', () => (cluster.reached.has('drain w-2') ? FORBIDDEN : DOWN));
    const drained = cluster.hold('drain w-2', PDB);
    const run = await testEnv.start(cluster, TWO_AT_ONCE);
    await run.is('blocked');
    await expect.poll(() => cluster.did('uncordon')).toEqual(['uncordon w-2']);
    drained();
    await run.request({ drain: { timeout: '1h' } });
    expect(cluster.did('cordon').sort()).toEqual(['cordon w-1', 'cordon w-2']);
  });

  it('that ends the run stops the drain of another', async ({ expect }) => {
    const cluster = workersBehind(testEnv, 2);
    cluster.hold('verify w-1', () => {
      if (!cluster.reached.has('drain w-2')) return DOWN;
      throw new Trouble('invalid', { reason: 'WrongCluster', message: 'The context now names another cluster.' });
    });
    cluster.hold('drain w-2', PDB);
    const run = await testEnv.start(cluster, TWO_AT_ONCE);
    await expect.poll(() => cluster.did('uncordon')).toEqual(['uncordon w-2']);
    expect([(await run.end()).outcome, cluster.did('install')]).toEqual(['failed', ['install w-1']]);
  });
});

describe.concurrent('health checks', () => {
  it('do not run, and admit nobody, while one of our nodes is down', async () => {
    const cluster = workersBehind(testEnv, 3);
    const goDown = cluster.hold('reboot w-2');
    const comeBack = cluster.hold('verify w-2', DOWN);
    const run = await testEnv.start(cluster, { ...TWO_AT_ONCE, healthChecks: [CEPH] });
    await does(cluster, 'release w-1');
    goDown();
    await run.waitsOn('Rebooting');
    comeBack();
    await run.end();
    expect(cluster.did('health', 'release').join()).toBe('health,release w-1,release w-2,health,release w-3,health');
  });
});

describe.concurrent('a run that has lost the lock', () => {
  it('does not sweep the claims, which may be those of the new holder', async () => {
    const cluster = workersBehind(testEnv, 1);
    cluster.onEffect = (effect) => effect === 'cordon w-1' && (cluster.lock = 'foreign');
    const end = await (await testEnv.start(cluster, TALOS)).end();
    expect(end.problems).toMatchObject([{ reason: 'LockLost' }]);
    expect(cluster.reached).not.toContain('sweep');
  });
});

describe.concurrent('time in which the run stood still', () => {
  it('is followed by a new plan when the window lets it go on', async () => {
    const cluster = testEnv.cluster();
    const run = await testEnv.start(cluster, { ...TALOS, windows: [closedWindow()], nodes: { selector: '!spare' } });
    await run.waitsOn('OutsideWindow');
    cluster.node('cp-1').labels = { spare: 'yes' };
    await run.signal('run-now');
    expect([(await run.end()).outcome, cluster.did('install')]).toEqual(['partial', ['install w-1']]);
  });

  it('does not count as soak', async () => {
    const cluster = workersBehind(testEnv, 2);
    const run = await testEnv.start(cluster, { ...TALOS, nodes: { soak: '1h' } });
    const before = await run.waitsOn('Soaking');
    await run.signal('pause');
    await run.is('paused');
    await run.signal('resume');
    expect((await run.waitsOn('Soaking')).message).not.toBe(before.message);
    await run.handle.terminate();
  });
});
