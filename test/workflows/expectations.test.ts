import { randomUUID } from 'node:crypto';
import { describe, expect, it } from 'vitest';
import { COMPONENTS } from '../../src/api/plan.js';
import type { FakeCluster } from '../support/fake-cluster.js';
import { FakeRun, until } from '../support/fake-environment.js';
import {
  CEPH,
  closedWindow,
  DOWN,
  FORBIDDEN,
  HOOKS,
  KUBERNETES,
  PDB,
  PHASES,
  stepsOf,
  TALOS,
  UNHEALTHY,
  warningsOf,
  workersBehind,
} from './fixtures.js';
import { sharedEnvironment } from './shared-environment.js';

const testEnv = sharedEnvironment();

const HOLD = { 'talos-belay/hold': 'true' };
const LABELLED = { ...TALOS, nodes: { selector: '!spared' } };

function upgradeKubernetesByHand(cluster: FakeCluster, version: string) {
  for (const node of cluster.nodes) {
    for (const part of COMPONENTS) node.images[part] = `registry.k8s.io/${part}:${version}`;
    node.kubelet = version;
  }
  cluster.proxy = version;
}

describe.concurrent.each([
  ['is held', { annotations: HOLD }, 'partial'],
  ['leaves the selector', { labels: { spared: '' } }, 'partial'],
  ['is pinned to its version', { annotations: { 'talos-belay/version': 'v1.12.6' } }, 'partial'],
  ['is upgraded by hand', { ...TALOS, boots: 1 }, 'upgraded'],
])('a node that %s', (_, change, outcome) => {
  it.each(['prepare w-2', 'drain w-2', 'install w-2'])('at the step %s is left alone', async (step) => {
    const cluster = workersBehind(testEnv, 3);
    cluster.hold(step, () => {
      const isFirst = !cluster.reached.has('changed');
      cluster.reached.add('changed');
      Object.assign(cluster.node('w-2'), structuredClone(change));
      return isFirst ? PDB : undefined;
    });
    const end = await (await testEnv.start(cluster, LABELLED)).end();
    expect([end.outcome, cluster.did('reboot'), cluster.leftovers]).toEqual([
      outcome,
      ['reboot w-1', 'reboot w-3'],
      [],
    ]);
  });
});

describe.concurrent('a plan that has gone stale', () => {
  it.each([false, true])('sets no kubelet on a node that has been held, with drain: %s', async (drain) => {
    const cluster = testEnv.cluster();
    cluster.hold('configure kubelet w-1', () => void (cluster.node('w-1').annotations = { ...HOLD }));
    const end = await (await testEnv.start(cluster, { kubernetes: { version: KUBERNETES.kubernetes, drain } })).end();
    expect([end.outcome, cluster.did('kubelet'), cluster.leftovers]).toEqual(['partial', ['kubelet cp-1'], []]);
  });

  it.each(['pull', 'configure kube-scheduler cp-1', 'kube-apiserver cp-1', 'configure kubelet w-1', 'manifests'])(
    'lowers nothing after someone upgrades further during a block at %s, and says why it stops',
    async (step) => {
      const cluster = testEnv.cluster();
      const clear = cluster.hold(step, FORBIDDEN);
      const run = await testEnv.start(cluster, { kubernetes: 'v1.33.5' });
      await run.is('blocked');
      upgradeKubernetesByHand(cluster, 'v1.34.3');
      const { length } = cluster.effects;
      clear();
      await run.signal('retry');
      expect(await run.waitsOn('Downgrade')).toMatchObject({ blocked: true });
      expect(cluster.effects.slice(length).filter((effect) => effect !== 'snapshot')).toEqual([]);
      await run.request(KUBERNETES);
      expect((await run.end()).outcome).toMatch(/upgraded|up-to-date/);
    },
  );

  it('does not send a drained node an installer whose replacement is pending', async () => {
    const cluster = workersBehind(testEnv, 1);
    const drained = cluster.hold('drain w-1', PDB);
    const run = await testEnv.start(cluster, TALOS);
    await run.waitsOn('DisruptionBudget');
    const judged = cluster.hold('check');
    await run.signal('request', { talos: { image: 'mirror.example/installer' } });
    drained();
    await run.shows(({ waitingOn }) => waitingOn.map(({ reason }) => reason).join() === 'Held');
    judged();
    await run.end();
    const note = JSON.parse(cluster.node('w-1').annotations['talos-belay/last-upgrade']);
    expect([note.to.installer, cluster.did('install')]).toEqual(['mirror.example/installer:v1.13.9', ['install w-1']]);
  });

  it('does not set an image again that was put back while its activity was being retried', async () => {
    const cluster = testEnv.cluster();
    cluster.onEffect = (effect) => {
      if (effect !== 'kubelet w-1' || cluster.did('kubelet').length > 2) return;
      Object.assign(cluster.node('w-1'), { images: {}, kubelet: 'v1.33.4', configs: 2 });
      throw new Error('The reply was lost.');
    };
    await (await testEnv.start(cluster, KUBERNETES)).waitsOn('ConfigReverted');
    expect(cluster.did('kubelet')).toEqual(['kubelet cp-1', 'kubelet w-1']);
  });

  it('is made again only so often for a node that is never as planned', async () => {
    const cluster = workersBehind(testEnv, 2);
    let pins = 0;
    cluster.hold(
      'prepare w-1',
      () => void (cluster.node('w-1').annotations['talos-belay/image'] = `a.example/i${pins++}`),
    );
    const end = await (await testEnv.start(cluster, TALOS)).end();
    expect([end.outcome, stepsOf(end), warningsOf(end, 'ClusterKeepsChanging').length]).toEqual([
      'partial',
      { 'cp-1': 'done', 'w-1': 'skipped', 'w-2': 'done' },
      1,
    ]);
  });

  it('changes no component of the last control plane whose API server serves', async () => {
    const cluster = testEnv.cluster({ controlPlanes: 3, workers: 0 });
    const others = [cluster.node('cp-2'), cluster.node('cp-3')];
    const fail = (isApiDown: boolean) => others.map((node) => Object.assign(node, { isApiDown }));
    cluster.hold('pull', () => void fail(true));
    const run = await testEnv.start(cluster, KUBERNETES);
    expect(await run.waitsOn('EtcdUnhealthy')).toMatchObject({ node: 'cp-1' });
    expect(cluster.did(...COMPONENTS)).toEqual([]);
    fail(false);
    expect((await run.end()).outcome).toBe('upgraded');
  });
});

describe.concurrent('a node that an earlier run installed and left up', () => {
  const GUARDED = { ...TALOS, hooks: HOOKS, healthChecks: [CEPH] };

  async function armed() {
    const cluster = workersBehind(testEnv, 1);
    const clear = cluster.hold('reboot w-1', PDB);
    const first = await testEnv.start(cluster, { ...TALOS, nodes: { timeout: '1s' } });
    await first.is('blocked');
    await first.signal('abort');
    await first.end();
    clear();
    cluster.effects.length = 0;
    return cluster;
  }

  it('is rebooted only inside the window, past the health checks and between its hooks', async () => {
    const cluster = await armed();
    const healthy = cluster.hold('health', UNHEALTHY);
    const run = await testEnv.start(cluster, { ...GUARDED, windows: [closedWindow()] });
    await run.waitsOn('OutsideWindow');
    await run.signal('run-now');
    await run.waitsOn('HealthCheckFalse');
    expect(cluster.effects).toEqual(['lock']);
    healthy();
    expect([(await run.end()).outcome, cluster.did('install', 'reboot', ...PHASES)]).toEqual([
      'upgraded',
      ['beforeRun set', 'beforeNode in w-1', 'reboot w-1', 'afterNode out w-1', 'afterRun unset'],
    ]);
  });

  it('is gated too if it did not answer when the run began', async () => {
    const cluster = await armed();
    cluster.node('w-1').silent = true;
    const run = await testEnv.start(cluster, { ...GUARDED, windows: [closedWindow()] });
    await run.waitsOn('Unreachable');
    cluster.node('w-1').silent = false;
    await run.waitsOn('OutsideWindow');
    expect(cluster.did('reboot')).toEqual([]);
  });

  it('is finished by a run that has no Talos target, before its hop', async () => {
    const cluster = await armed();
    const end = await (await testEnv.start(cluster, KUBERNETES)).end();
    expect([end.outcome, cluster.did('reboot', 'kube-apiserver')]).toEqual([
      'upgraded',
      ['reboot w-1', 'kube-apiserver cp-1'],
    ]);
  });

  it('is not sent the old image afresh if that turns out never to have arrived', async () => {
    const cluster = await armed();
    const node = Object.assign(cluster.node('w-1'), { installed: undefined });
    node.claim.installed = undefined;
    const end = await (await testEnv.start(cluster, KUBERNETES)).end();
    expect([end.outcome, cluster.did('install', 'reboot'), cluster.leftovers]).toEqual(['upgraded', [], []]);
  });

  it('is rebooted into an older version only for a request that allows a downgrade', async () => {
    const cluster = await armed();
    cluster.node('w-1').talos = 'v1.13.10';
    expect((await (await testEnv.start(cluster, KUBERNETES)).end()).problems).toMatchObject([
      { reason: 'Downgrade', node: 'w-1' },
    ]);
    await (await testEnv.start(cluster, { ...KUBERNETES, allow: ['downgrade'] })).end();
    expect(cluster.did('reboot')).toEqual(['reboot w-1']);
  });

  it('is left up if it is held, and no hop runs beside it', async () => {
    const cluster = await armed();
    Object.assign(cluster.node('w-1').annotations, HOLD);
    const end = await (await testEnv.start(cluster, KUBERNETES)).end();
    expect([end.outcome, cluster.effects]).toEqual(['partial', ['lock', 'unlock']]);
  });
});

describe.concurrent('a hop that was aborted', () => {
  async function abortedAt(cluster: FakeCluster, request: object) {
    const first = await testEnv.start(cluster, { ...request, nodes: { timeout: '1s' } });
    await first.is('blocked');
    await first.signal('abort');
    expect(warningsOf(await first.end(), 'LeftInCluster')).toContainEqual(expect.stringContaining('hop to Kubernetes'));
    cluster.reached.clear();
  }

  it('in its manifest sync is finished by the same request', async () => {
    const cluster = testEnv.cluster();
    const clear = cluster.hold('manifests', () => Object.assign(cluster, { proxy: KUBERNETES.kubernetes }) && DOWN);
    await abortedAt(cluster, KUBERNETES);
    clear();
    const end = await (await testEnv.start(cluster, KUBERNETES)).end();
    expect([end.outcome, cluster.reached.has('manifests'), cluster.node('cp-1').annotations]).toEqual([
      'upgraded',
      true,
      {},
    ]);
  });

  it('at its last kubelet, whose Node is not Ready, blocks the next run there', async () => {
    const cluster = testEnv.cluster();
    cluster.onEffect = (effect) => effect === 'kubelet w-1' && (cluster.node('w-1').ready = false);
    const request = { kubernetes: { version: KUBERNETES.kubernetes, manifests: { sync: false } } };
    await abortedAt(cluster, request);
    const run = await testEnv.start(cluster, request);
    expect(await run.waitsOn('ComponentNotReady')).toMatchObject({ node: 'w-1' });
    cluster.node('w-1').ready = true;
    expect([(await run.end()).outcome, cluster.node('cp-1').annotations]).toEqual(['upgraded', {}]);
  });
});

describe.concurrent('a claim that is removed', () => {
  it.each(['drain w-1', 'install w-1', 'reboot w-1', 'verify w-1', 'release w-1'])(
    'at the step %s costs no second install, and leaves no cordon',
    async (step) => {
      const cluster = workersBehind(testEnv, 1);
      const clear = cluster.hold(step, () => {
        cluster.node('w-1').claim = undefined;
        clear();
        return DOWN;
      });
      const end = await (await testEnv.start(cluster, TALOS)).end();
      expect([
        end.outcome,
        cluster.did('install', 'reboot'),
        cluster.leftovers,
        warningsOf(end, 'ClaimRemoved').length,
      ]).toEqual(['upgraded', ['install w-1', 'reboot w-1'], [], 1]);
    },
  );

  it('in a drain that is then aborted leaves no cordon', async () => {
    const cluster = workersBehind(testEnv, 1);
    cluster.hold('drain w-1', FORBIDDEN);
    const run = await testEnv.start(cluster, TALOS);
    await run.is('blocked');
    cluster.node('w-1').claim = undefined;
    await run.signal('abort');
    expect([warningsOf(await run.end(), 'ClaimRemoved').length, cluster.leftovers]).toEqual([1, []]);
  });
});

describe.concurrent('an unverified node', () => {
  it('whose Node is deleted while its machine answers is seen through', async () => {
    const cluster = workersBehind(testEnv, 1);
    cluster.onEffect = (effect) => effect === 'install w-1' && cluster.deleteNode('w-1');
    const end = await (await testEnv.start(cluster, TALOS)).end();
    expect([end.outcome, cluster.node('w-1').talos]).toEqual(['upgraded', TALOS.talos]);
  });

  it('that never turns Ready gives way to a request for another image, but not to the next minor', async () => {
    const cluster = workersBehind(testEnv, 1);
    cluster.hold('verify w-1', () => (cluster.node('w-1').talos === TALOS.talos ? FORBIDDEN : undefined));
    const run = await testEnv.start(cluster, TALOS);
    await run.is('blocked');
    await run.request({ talos: 'v1.14.0' });
    expect((await run.shows(({ observedGeneration }) => observedGeneration === 2)).state).toBe('blocked');
    await run.request({ talos: 'v1.13.10' });
    const end = await run.end();
    expect([end.outcome, cluster.did('install'), cluster.leftovers]).toEqual([
      'upgraded',
      ['install w-1', 'install cp-1', 'install w-1'],
      [],
    ]);
  });

  it('blocks the run again when the image that was to replace its own is called off', async () => {
    const cluster = workersBehind(testEnv, 1);
    cluster.hold('verify w-1', FORBIDDEN);
    const run = await testEnv.start(cluster, TALOS);
    await run.is('blocked');
    Object.assign(cluster.node('w-1'), { fault: 'install-fails', ready: true, isBooting: false });
    await run.request({ talos: 'v1.13.10', nodes: { order: 'workers-first' } });
    await run.waitsOn('InstallFailed');
    await run.request(TALOS);
    expect(await run.waitsOn('Forbidden')).toMatchObject({ node: 'w-1', blocked: true });
  });
});

describe.concurrent('a run that is reset', () => {
  it.each(['drain w-2', 'verify w-2'])(
    'to its first node, from the step %s, runs each hook for its own node',
    async (step) => {
      const cluster = workersBehind(testEnv, 3);
      const clear = cluster.hold(step, FORBIDDEN);
      const run = await testEnv.start(cluster, { ...TALOS, hooks: HOOKS });
      await run.is('blocked');
      const { events } = await run.handle.fetchHistory();
      const first = events.findIndex(
        (event) => event.activityTaskScheduledEventAttributes?.activityType.name === 'prepareNode',
      );
      clear();
      await testEnv.client.workflowService.resetWorkflowExecution({
        namespace: 'default',
        workflowExecution: { workflowId: run.handle.workflowId },
        workflowTaskFinishEventId: events
          .slice(0, first)
          .findLast((event) => event.workflowTaskCompletedEventAttributes).eventId,
        requestId: randomUUID(),
      });
      const end = await new FakeRun(testEnv.client, testEnv.client.workflow.getHandle(run.handle.workflowId)).end();

      expect([end.outcome, cluster.did('install').length, cluster.leftovers]).toEqual(['upgraded', 3, []]);
      for (const name of ['w-1', 'w-2', 'w-3']) {
        const own = cluster.did('beforeNode', 'install', 'afterNode').filter((effect) => effect.endsWith(name));
        expect(own.map((effect) => effect.split(' ')[0]).join()).toMatch(
          /^(beforeNode,afterNode,)?beforeNode,install,afterNode$/,
        );
      }
    },
  );
});

describe.concurrent('a large hook', () => {
  const large = [{ name: 'large', image: 'ceph', args: ['x'.repeat(255_000)] }];

  it('is in the history once for each node, and no more nodes start at once than a task can carry', async () => {
    const cluster = workersBehind(testEnv, 20);
    const running = { kind: 'waiting', findings: [{ reason: 'HookRunning', message: 'It is running.' }] };
    const ends = cluster.nodes.map(({ name }) => cluster.hold(`afterNode large ${name}`, running));
    const run = await testEnv.start(cluster, { ...TALOS, hooks: { afterNode: large }, nodes: { maxUnavailable: 20 } });
    await run.shows(({ waitingOn }) => waitingOn.length >= 9);
    const sizes = async () =>
      (await run.handle.fetchHistory()).events
        .map((event) => event.activityTaskScheduledEventAttributes)
        .filter((scheduled) => scheduled?.activityType.name === 'runHook')
        .map(({ input }) => input.payloads[1].data.length);
    await until(async () => (await sizes()).length >= 18, 500);
    expect((await sizes()).filter((size) => size > 255_000)).toHaveLength(9);
    for (const end of ends) end();
    expect([(await run.end()).outcome, cluster.did('afterNode').length]).toEqual(['upgraded', 20]);
  });
});
