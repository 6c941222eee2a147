import { describe, expect, it } from 'vitest';
import {
  BOTH,
  closedWindow,
  DOWN,
  FORBIDDEN,
  HOOKS,
  heldAt,
  KUBERNETES,
  reaches,
  statusOf,
  TALOS,
  workersBehind,
} from './fixtures.js';
import { sharedEnvironment } from './shared-environment.js';

const testEnv = sharedEnvironment();

const TALOS_FIRST = ['install cp-1', 'install w-1', 'kube-apiserver cp-1'];

describe.concurrent('a Kubernetes target waits for Talos', () => {
  it('when it arrives while Talos is running', async () => {
    const { cluster, run, clear } = await heldAt(testEnv, 'verify cp-1', TALOS);
    expect(await run.request(KUBERNETES)).toMatchObject({ verdict: 'accepted' });
    expect(await run.progress()).toMatchObject({ generation: 2, observedGeneration: 1, target: BOTH });
    clear();
    expect(await run.end()).toMatchObject({
      outcome: 'upgraded',
      observedGeneration: 2,
      stages: [{ done: 2, total: 2 }, { done: 7 }],
    });
    expect(cluster.did('install', 'kube-apiserver')).toEqual(TALOS_FIRST);
  });

  it('when it arrives while the run is paused', async () => {
    const { cluster, run, clear } = await heldAt(testEnv, 'drain w-1', TALOS);
    await run.signal('pause');
    await run.request(KUBERNETES);
    await run.shows(({ state, observedGeneration }) => state === 'paused' && observedGeneration === 2);
    expect(cluster.did('install', 'kube-apiserver')).toEqual(['install cp-1']);
    clear();
    await run.signal('resume');
    await run.end();
    expect(cluster.did('install', 'kube-apiserver')).toEqual(TALOS_FIRST);
  });

  it('when it arrives while a node is blocked in its reboot', async () => {
    const { cluster, run, clear } = await heldAt(testEnv, 'verify w-1', { ...TALOS, nodes: { timeout: '1s' } }, DOWN);
    await run.is('blocked');
    await run.request(KUBERNETES);
    expect((await run.shows(({ observedGeneration }) => observedGeneration === 2)).state).toBe('blocked');
    clear();
    expect((await run.end()).stages[0]).toMatchObject({ done: 2, total: 2 });
    expect(cluster.did('install', 'kube-apiserver')).toEqual(TALOS_FIRST);
  });

  it('when it arrives outside the window', async () => {
    const cluster = testEnv.cluster();
    const run = await testEnv.start(cluster, { ...TALOS, windows: [closedWindow()] });
    await run.waitsOn('OutsideWindow');
    await run.signal('request', KUBERNETES);
    await run.signal('run-now');
    await run.end();
    expect(cluster.did('install', 'kube-apiserver')).toEqual(TALOS_FIRST);
  });
});

describe.concurrent('a second request', () => {
  it('for Talos waits for a half-done Kubernetes hop', async () => {
    const { cluster, run, clear } = await heldAt(testEnv, 'kube-apiserver cp-1', KUBERNETES);
    await run.request(TALOS);
    clear();
    await run.end();
    expect(cluster.did('snapshot', 'kubelet', 'manifests', 'install')).toEqual([
      'snapshot',
      'kubelet cp-1',
      'kubelet w-1',
      'manifests',
      'snapshot',
      'install cp-1',
      'install w-1',
    ]);
  });

  it('makes UpToDate Unknown in the task that receives it', async () => {
    const { cluster, run } = await heldAt(testEnv, 'drain cp-1', TALOS);
    expect(statusOf(await run.progress(), 'UpToDate')).toBe('False');
    cluster.hold('check');
    await run.signal('request', KUBERNETES);
    const progress = await run.progress();
    expect([statusOf(progress, 'UpToDate'), progress.generation, progress.requests.at(-1).verdict]).toEqual([
      'Unknown',
      1,
      'pending',
    ]);
  });

  it('changes nothing when it is the same, invalid, impossible or a dry run', async () => {
    const { run } = await heldAt(testEnv, 'drain cp-1', TALOS);
    const verdicts = [];
    for (const body of [{ talos: '1.13.9' }, { nodez: {} }, { kubernetes: 'v1.37.0' }, { dryRun: true }, undefined]) {
      verdicts.push((await run.request(body)).verdict);
    }
    expect(verdicts).toEqual(['unchanged', 'rejected', 'rejected', 'rejected', 'rejected']);
    expect(await run.progress()).toMatchObject({ generation: 1, target: TALOS, problems: [] });
  });

  it('is judged in order, ten at once, and the last one wins', async () => {
    const { cluster, run, clear } = await heldAt(testEnv, 'lock', TALOS);
    for (let patch = 0; patch < 10; patch++)
      await run.signal('request', { talos: `v1.13.${patch}` }, { id: `${patch}` });
    clear();
    const end = await run.end();
    expect(end.requests.slice(1).map(({ id, verdict }) => id + verdict)).toEqual(
      Array.from({ length: 10 }, (_, id) => `${id}accepted`),
    );
    expect([end.generation, end.target, cluster.did('install').length]).toEqual([11, TALOS, 2]);
  });

  it('is served when it arrives while the run is closing', async () => {
    const { cluster, run, clear } = await heldAt(testEnv, 'afterRun unset', { ...TALOS, hooks: HOOKS });
    await run.signal('request', KUBERNETES);
    clear();
    expect(await run.end()).toMatchObject({ outcome: 'upgraded', target: BOTH, observedGeneration: 2 });
    expect(cluster.did('beforeRun', 'afterRun', 'manifests').join()).toBe(
      'beforeRun set,afterRun unset,beforeRun set,manifests,afterRun unset',
    );
    expect(cluster.leftovers).toEqual([]);
  });

  it('is listed as unserved when the run was aborted', async () => {
    const { run, clear } = await heldAt(testEnv, 'verify cp-1', TALOS);
    await run.signal('abort');
    await run.signal('request', KUBERNETES);
    clear();
    expect(await run.end()).toMatchObject({
      target: TALOS,
      requests: [{ verdict: 'accepted' }, { verdict: 'unserved' }],
    });
  });

  it('keeps a closing run from reporting success when an abort follows it', async () => {
    const { run, clear } = await heldAt(testEnv, 'unlock', TALOS);
    await run.request(KUBERNETES);
    await run.signal('abort');
    clear();
    expect(await run.end()).toMatchObject({ status: 'FAILED', outcome: 'aborted' });
  });

  it('does not inherit dryRun', async () => {
    const { cluster, run, clear } = await heldAt(testEnv, 'check', { ...TALOS, dryRun: true });
    await run.signal('request', TALOS);
    clear();
    const end = await run.end();
    expect([end.outcome, end.plan, cluster.did('install').length]).toEqual(['upgraded', undefined, 2]);
  });

  it('takes the place of a first one that is refused', async () => {
    const { run, clear } = await heldAt(testEnv, 'check', { kubernetes: 'v1.37.0' });
    await run.signal('request', TALOS);
    clear();
    expect(await run.end()).toMatchObject({ outcome: 'upgraded', target: TALOS, problems: [] });
  });

  it('must allow again what was allowed for another target', async () => {
    const { run } = await heldAt(testEnv, 'lock', { talos: 'v1.12.5', allow: ['downgrade'] });
    expect((await run.request({ nodes: { soak: '1s' } })).verdict).toBe('accepted');
    expect((await run.request({ talos: 'v1.12.4' })).verdict).toBe('rejected');
  });

  const rebootOfAllBefore = (ago) => ({ reboot: { bootedBefore: new Date(Date.now() - ago).toISOString() } });

  it.for([
    ['version', TALOS, { talos: 'v1.13.8' }],
    ['reboot', rebootOfAllBefore(2000), rebootOfAllBefore(1000)],
  ])('ends run-now when it asks for another %s', async ([, first, second]) => {
    const cluster = testEnv.cluster();
    cluster.hold('drain cp-1');
    const run = await testEnv.start(cluster, { ...first, windows: [closedWindow()] });
    await run.signal('run-now');
    await reaches(cluster, 'drain cp-1');
    await run.request(second);
    await run.shows(({ state, observedGeneration }) => state === 'waiting' && observedGeneration === 2);
    expect(cluster.did('cordon', 'uncordon', 'install')).toEqual(['cordon cp-1', 'uncordon cp-1']);
  });

  it('can mend a target that blocked the pull', async () => {
    const { run, clear } = await heldAt(testEnv, 'pull', { talos: 'v1.13.99' }, FORBIDDEN);
    await run.is('blocked');
    clear();
    await run.signal('request', TALOS);
    expect(await run.end()).toMatchObject({ outcome: 'upgraded', stages: [{ to: TALOS.talos }] });
  });

  it('does not lose a retry that comes while the run plans again', async () => {
    const cluster = workersBehind(testEnv, 1);
    cluster.node('w-1').fault = 'rollback';
    const run = await testEnv.start(cluster, TALOS);
    await run.is('blocked');
    const read = cluster.hold('plan');
    await run.request({ nodes: { timeout: '1h' } });
    await run.signal('retry', { node: 'w-1' });
    read();
    expect((await run.end()).outcome).toBe('upgraded');
  });
});
