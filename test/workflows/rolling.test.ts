import { describe, expect, it } from 'vitest';
import {
  DOWN,
  does,
  FORBIDDEN,
  KUBERNETES,
  PDB,
  reaches,
  statusOf,
  stepsOf,
  TALOS,
  warningsOf,
  workersBehind,
} from './fixtures.js';
import { sharedEnvironment } from './shared-environment.js';

const testEnv = sharedEnvironment();

const atOnce = (maxUnavailable: number | string) => ({ ...TALOS, nodes: { maxUnavailable } });

describe.concurrent('the budget', () => {
  it('slides, so that a slow node holds up no other', async () => {
    const cluster = workersBehind(testEnv, 4);
    const comeBack = cluster.hold('verify w-1', DOWN);
    const run = await testEnv.start(cluster, atOnce('60%'));
    await does(cluster, 'release w-4');
    comeBack();
    expect([(await run.end()).outcome, cluster.mostWorkersClaimed]).toEqual(['upgraded', 2]);
  });

  it('never lets two control planes go at once', async () => {
    const cluster = testEnv.cluster({ controlPlanes: 3, workers: 1 });
    await (await testEnv.start(cluster, { ...TALOS, nodes: { maxUnavailable: 3, order: 'workers-first' } })).end();
    expect(cluster.did('cordon', 'release')).toEqual(
      ['w-1', 'cp-1', 'cp-2', 'cp-3'].flatMap((node) => [`cordon ${node}`, `release ${node}`]),
    );
    expect(cluster.did('snapshot')).toHaveLength(1);
  });

  it('counts a worker that is already down', async () => {
    const cluster = workersBehind(testEnv, 4);
    Object.assign(cluster.node('w-4'), { ready: false, ...TALOS });
    await (await testEnv.start(cluster, atOnce(2))).end();
    expect([cluster.did('install').length, cluster.mostWorkersClaimed]).toEqual([3, 1]);
  });

  it("counts others' cordons, never below one, and keeps them", async () => {
    const cluster = workersBehind(testEnv, 4);
    for (const name of ['w-3', 'w-4']) Object.assign(cluster.node(name), { cordoned: true, ...TALOS });
    await (await testEnv.start(cluster, atOnce(2))).end();
    expect([cluster.did('install').length, cluster.mostWorkersClaimed, cluster.leftovers]).toEqual([
      2,
      1,
      ['w-3', 'w-4'],
    ]);
  });

  it('needs no slot for a node that is unavailable already', async () => {
    const cluster = workersBehind(testEnv, 2);
    cluster.node('w-2').ready = false;
    await (await testEnv.start(cluster, TALOS)).end();
    expect(cluster.did('install')).toEqual(['install w-2', 'install w-1']);
  });

  it('names the worker that it waits for, which stops counting once it is skipped', async () => {
    const cluster = workersBehind(testEnv, 2);
    Object.assign(cluster.node('w-2'), { ready: false, ...TALOS });
    const run = await testEnv.start(cluster, TALOS);
    expect(await run.waitsOn('WorkerDown')).toMatchObject({ node: 'w-2', remedy: 'kubectl describe node w-2' });
    await run.signal('skip', { node: 'w-2' });
    expect([(await run.end()).outcome, cluster.did('install')]).toEqual(['partial', ['install w-1']]);
  });

  it('gives a slot back when another worker goes down during the drain', async () => {
    const cluster = workersBehind(testEnv, 2);
    const other = Object.assign(cluster.node('w-2'), TALOS);
    cluster.onEffect = (effect) => effect === 'cordon w-1' && (other.ready = cluster.did('cordon').length > 1);
    const run = await testEnv.start(cluster, TALOS);
    await run.waitsOn('WorkerDown');
    expect(cluster.effects).toEqual(['lock', 'cordon w-1', 'uncordon w-1']);
    other.ready = true;
    expect((await run.end()).outcome).toBe('upgraded');
  });

  it('releases all but the oldest of parallel drains that have stalled', async () => {
    const cluster = workersBehind(testEnv, 2);
    const nowhereToGo = () => (cluster.did('uncordon').length === 0 ? PDB : undefined);
    for (const name of ['w-1', 'w-2']) cluster.hold(`drain ${name}`, nowhereToGo);
    await (await testEnv.start(cluster, { ...atOnce(2), drain: { timeout: '12s' } })).end();
    expect(cluster.did('uncordon', 'install')).toEqual(['uncordon w-2', 'install w-1', 'install w-2']);
  });

  it('applies to kubelets, which are drained only on request', async () => {
    const cluster = testEnv.cluster({ workers: 3 });
    const ready = cluster.hold('kubelet w-1');
    const request = { kubernetes: { version: KUBERNETES.kubernetes, drain: true }, nodes: { maxUnavailable: 2 } };
    const run = await testEnv.start(cluster, request);
    await does(cluster, 'release w-3');
    await run.signal('abort');
    ready();
    await run.end();
    expect(cluster.effects.filter((effect) => effect.endsWith('w-1'))).toEqual([
      'cordon w-1',
      'kubelet w-1',
      'release w-1',
    ]);
    expect([cluster.mostWorkersClaimed, cluster.leftovers]).toEqual([2, []]);
  });
});

describe.concurrent('a cluster', () => {
  it('of one node is not cordoned', async () => {
    const cluster = testEnv.cluster({ workers: 0 });
    await (await testEnv.start(cluster, TALOS)).end();
    expect(cluster.did('claim', 'cordon', 'install')).toEqual(['claim cp-1', 'install cp-1']);
  });

  it('that cannot pull the image is not cordoned', async () => {
    const cluster = testEnv.cluster();
    cluster.hold('pull w-1', FORBIDDEN);
    await (await testEnv.start(cluster, TALOS)).is('blocked');
    expect(cluster.effects).toEqual(['lock']);
  });

  it('that gains a node has it upgraded too, and no condition flips meanwhile', async () => {
    const cluster = workersBehind(testEnv, 2);
    cluster.onEffect = (effect) => effect === 'reboot w-1' && cluster.add('w-3', { ready: false });
    const run = await testEnv.start(cluster, TALOS);
    await run.waitsOn('WorkerDown');
    const progress = await run.progress();
    expect(['UpToDate', 'Progressing', 'Blocked'].map((type) => statusOf(progress, type))).toEqual([
      'False',
      'True',
      'False',
    ]);
    cluster.node('w-3').ready = true;
    expect(await run.end()).toMatchObject({ outcome: 'upgraded', stages: [{ done: 3, total: 3 }] });
  });

  it('that loses nodes before they are changed, draining or not, is still upgraded', async () => {
    const cluster = workersBehind(testEnv, 3);
    cluster.hold('drain w-1', PDB);
    const run = await testEnv.start(cluster, TALOS);
    await reaches(cluster, 'drain w-1');
    for (const name of ['w-1', 'w-2']) cluster.remove(name);
    const end = await run.end();
    expect([end.outcome, stepsOf(end)]).toEqual([
      'upgraded',
      { 'cp-1': 'done', 'w-1': 'removed', 'w-2': 'removed', 'w-3': 'done' },
    ]);
  });

  it('that keeps growing cannot keep the run alive', async () => {
    const cluster = workersBehind(testEnv, 1);
    // The hardest autoscaler: a new node before every reading.
    cluster.hold('plan', () => cluster.add(`w-${cluster.nodes.length}`));
    const end = await (await testEnv.start(cluster, atOnce(2))).end();
    expect([end.outcome, warningsOf(end, 'ClusterKeepsChanging').length, cluster.did('install').length]).toEqual([
      'partial',
      1,
      4,
    ]);
  });

  it('in which someone else has upgraded a node does not have it installed again', async () => {
    const cluster = workersBehind(testEnv, 2);
    cluster.onEffect = (effect) => effect === 'reboot w-1' && Object.assign(cluster.node('w-2'), TALOS);
    expect((await (await testEnv.start(cluster, TALOS)).end()).outcome).toBe('upgraded');
    expect(cluster.did('cordon')).toEqual(['cordon w-1']);
  });
});
