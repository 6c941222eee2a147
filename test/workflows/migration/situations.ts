// Each situation in which record.ts leaves a run of 0.1.0. Its cluster, or its fleet, has the situation's name.
import { blocked, waiting } from '../../../src/api/outcome.js';
import type { FakeCluster } from '../../support/fake-cluster.js';
import type { FakeRun } from '../../support/fake-environment.js';

/** 0.1.0, as a situation sees it. The clusters and runs are of that release's test support. */
export interface Release {
  /** Default: one control plane and one worker. */
  cluster(name: string, size?: { controlPlanes?: number; workers?: number }): FakeCluster;
  start(cluster: string, request: object, taskQueue?: string): Promise<FakeRun>;
  startFleet(name: string, waves: object[]): Promise<FakeRun>;
  runOf(cluster: string): FakeRun;
  until(holds: () => unknown): Promise<unknown>;
  /** Leaves something to be done once no worker takes workflow tasks any more. */
  offline(act: () => Promise<unknown>): void;
}

const hooks = [
  { name: 'first', image: 'hook' },
  { name: 'second', image: 'hook' },
];

export const REQUEST = {
  talos: 'v1.13.9',
  hooks: { beforeRun: hooks, afterRun: hooks, beforeNode: hooks, afterNode: hooks },
  silences: [{ matchers: [{ name: 'alertname', value: 'KubeletDown' }] }],
};

/** A run continues as new once its history has this many events. */
export const FULL_HISTORY = 500;

/** Open for one second in four years. */
const CLOSED = { windows: [{ start: '0 0 29 2 *', duration: '1s' }] };
const OPEN = { windows: [{ start: '* * * * *', duration: '1h' }] };
const HOP = { talos: null, kubernetes: 'v1.34.3' };
const PDB = waiting({ reason: 'DisruptionBudget', message: 'db/pg allows 0 disruptions.', remedy: 'kubectl get pdb' });

type Situation = (old: Release, name: string) => Promise<unknown>;

async function heldAt(old: Release, name: string, step: string, more: object = {}, size = {}) {
  const cluster = old.cluster(name, size);
  const release = cluster.hold(step);
  const run = await old.start(name, { ...REQUEST, ...more });
  await old.until(() => cluster.reached.has(step));
  await run.waitsOn('Held');
  return { cluster, run, release };
}

async function rolledBack(old: Release, name: string) {
  old.cluster(name).node('w-1').fault = 'rollback';
  const run = await old.start(name, REQUEST);
  await run.is('blocked');
  return run;
}

async function soaking(old: Release, name: string) {
  old.cluster(name, { workers: 0 });
  const run = await old.start(name, { ...REQUEST, nodes: { soak: '24h' } });
  await run.waitsOn('Soaking');
  return run;
}

/** Lets a step end when there is no workflow left to hear of it. */
function endsUnseen(old: Release, run: FakeRun, release: () => void) {
  old.offline(async () => {
    release();
    await old.until(async () => (await run.handle.describe()).raw.pendingActivities?.length === 0);
  });
}

async function continueAsNew(old: Release, run: FakeRun) {
  const { runId } = await run.handle.describe();
  const first = run.handle.client.getHandle(run.handle.workflowId, runId);
  // A run cannot continue as new while signals keep coming.
  for (
    let seen = await first.describe();
    !seen.closeTime && seen.historyLength <= FULL_HISTORY;
    seen = await first.describe()
  ) {
    await run.signal('noise');
  }
  await old.until(async () => (await first.describe()).closeTime);
}

/** Two waves of one cluster each, `NAME-1` and `NAME-2`. */
function fleet(old: Release, name: string, first: object = {}, second: object = {}) {
  const [canary, rest] = [1, 2].map((wave) => old.cluster(`${name}-${wave}`, { workers: 0 }));
  const start = () =>
    old.startFleet(name, [
      { clusters: [canary.name], ...first },
      { clusters: [rest.name], ...second },
    ]);
  return { canary, start };
}

async function fleetInFlight(old: Release, name: string) {
  const { canary, start } = fleet(old, name);
  canary.hold('reboot cp-1');
  const run = await start();
  await old.until(() => canary.reached.has('reboot cp-1'));
  return run;
}

export const SITUATIONS: Record<string, Situation> = {
  async 'outside-window'(old, name) {
    old.cluster(name);
    await (await old.start(name, { ...REQUEST, ...CLOSED })).waitsOn('OutsideWindow');
  },
  async 'run-now'(old, name) {
    const cluster = old.cluster(name);
    cluster.hold('reboot cp-1');
    const run = await old.start(name, { ...REQUEST, ...CLOSED });
    await run.waitsOn('OutsideWindow');
    await run.signal('run-now');
    await run.waitsOn('Held');
  },
  async paused(old, name) {
    const { run, release } = await heldAt(old, name, 'reboot cp-1');
    await run.signal('pause', { reason: 'Lunch.' });
    release();
    await run.is('paused');
  },

  blocked: rolledBack,
  async 'retried-offline'(old, name) {
    const run = await rolledBack(old, name);
    old.offline(() => run.signal('retry'));
  },
  async 'skipped-offline'(old, name) {
    const run = await rolledBack(old, name);
    old.offline(() => run.signal('skip'));
  },
  async skipped(old, name) {
    const { cluster, run } = await heldAt(old, name, 'drain w-1', {}, { workers: 2 });
    cluster.hold('reboot w-2');
    await run.signal('skip', { reason: 'Its disk is dying.' });
    await old.until(() => cluster.reached.has('reboot w-2'));
  },
  async 'drain-timed-out'(old, name) {
    old.cluster(name).hold('drain w-1', PDB);
    await (await old.start(name, { ...REQUEST, drain: { timeout: '2s' } })).is('blocked');
  },
  async 'hook-failed'(old, name) {
    old.cluster(name).hold('beforeRun second', blocked({ reason: 'HookFailed', message: 'It exited with 1.' }));
    await (await old.start(name, REQUEST)).is('blocked');
  },
  async unhealthy(old, name) {
    const cluster = old.cluster(name);
    cluster.onEffect = (effect) => effect === 'release cp-1' && cluster.hold('health', PDB);
    const healthChecks = [{ apiVersion: 'ceph.rook.io/v1', kind: 'CephCluster', expr: 'true', timeout: '2s' }];
    await (await old.start(name, { ...REQUEST, healthChecks })).is('blocked');
  },

  draining: (old, name) => heldAt(old, name, 'drain w-1', OPEN),
  'only-after-hooks': (old, name) => heldAt(old, name, 'drain w-1', { hooks: { afterNode: hooks, afterRun: hooks } }),
  'about-to-install': (old, name) => heldAt(old, name, 'install w-1'),
  installing: (old, name) => heldAt(old, name, 'reboot w-1'),
  async 'released-unseen'(old, name) {
    const { run, release } = await heldAt(old, name, 'release cp-1', {}, { workers: 0 });
    endsUnseen(old, run, release);
  },
  'in-api-server': (old, name) => heldAt(old, name, 'kube-apiserver cp-2', HOP, { controlPlanes: 2 }),
  'in-kubelet': (old, name) => heldAt(old, name, 'kubelet w-1', HOP),
  'in-kubelet-drain': (old, name) =>
    heldAt(old, name, 'drain w-1', { ...HOP, kubernetes: { version: HOP.kubernetes, drain: true } }),
  'in-manifests': (old, name) => heldAt(old, name, 'manifests', HOP),

  soaking,
  async 'soak-skipped-offline'(old, name) {
    const run = await soaking(old, name);
    old.offline(() => run.signal('skip'));
  },

  'in-run-hook': (old, name) => heldAt(old, name, 'beforeRun second'),
  'in-node-hook': (old, name) => heldAt(old, name, 'beforeNode second w-1'),
  'in-after-hook': (old, name) => heldAt(old, name, 'afterNode second cp-1'),
  async 'hook-ended-unseen'(old, name) {
    const { run, release } = await heldAt(old, name, 'beforeNode first w-1');
    endsUnseen(old, run, release);
  },
  'cleaning-up': (old, name) => heldAt(old, name, 'afterRun second'),

  async continued(old, name) {
    const cluster = old.cluster(name, { workers: 2 });
    cluster.node('w-1').fault = 'rollback';
    const run = await old.start(name, REQUEST);
    await run.is('blocked');
    await run.signal('pause', { reason: 'Weekend.' });
    await continueAsNew(old, run);
    await run.is('blocked');
  },
  async 'continued-in-drain'(old, name) {
    old.cluster(name).hold('drain w-1', PDB);
    const run = await old.start(name, { ...REQUEST, drain: { timeout: '2s' } });
    await run.is('blocked');
    await continueAsNew(old, run);
    await run.is('blocked');
  },

  async aborting(old, name) {
    const { run } = await heldAt(old, name, 'reboot cp-1');
    await run.signal('abort', { reason: 'Wrong night.' });
    await run.is('aborting');
  },
  async 'aborted-twice'(old, name) {
    const { run } = await heldAt(old, name, 'reboot cp-1');
    await run.signal('abort');
    await run.is('aborting');
    old.offline(() => run.signal('abort'));
  },
  async 'cancelled-offline'(old, name) {
    const { run } = await heldAt(old, name, 'drain w-1');
    old.offline(() => run.handle.cancel());
  },
  async failing(old, name) {
    const { cluster, release } = await heldAt(old, name, 'beforeRun first');
    cluster.lock = 'foreign';
    cluster.hold('afterRun second');
    release();
    await old.until(() => cluster.reached.has('afterRun second'));
  },

  async requests(old, name) {
    const { run } = await heldAt(old, name, 'reboot cp-1');
    await run.request({ nodes: { maxUnavailable: 2 } });
    await run.request({ nodes: { maxUnavailable: 2 } });
    await run.request({ talos: 'soon' });
    old.offline(() => run.signal('request', { kubernetes: 'v1.34.3' }, { id: 'late' }));
  },
  async 'dry-run'(old, name) {
    const cluster = old.cluster(name);
    // Without causes to report, the activity outlasts the workflow's worker.
    const release = cluster.hold('check', waiting());
    const run = await old.start(name, { ...REQUEST, dryRun: true });
    await old.until(() => cluster.reached.has('check'));
    endsUnseen(old, run, release);
  },
  async 'never-ran'(old, name) {
    old.cluster(name);
    old.offline(() => old.start(name, REQUEST));
  },
  async 'on-another-queue'(old, name) {
    old.cluster(name);
    await (await old.start(name, { ...REQUEST, ...CLOSED }, 'another')).waitsOn('OutsideWindow');
  },

  async 'fleet-approval'(old, name) {
    await (await fleet(old, name, {}, { approval: true }).start()).waitsOn('Approval');
  },
  async 'fleet-soak'(old, name) {
    await (await fleet(old, name, { soak: '168h' }).start()).waitsOn('Soaking');
  },
  async 'fleet-continued'(old, name) {
    const run = await fleet(old, name, {}, { approval: true }).start();
    await run.waitsOn('Approval');
    await continueAsNew(old, run);
    await run.waitsOn('Approval');
    old.offline(() => run.signal('approve'));
  },
  'fleet-in-flight': fleetInFlight,
  'fleet-to-abort': fleetInFlight,
  async 'fleet-blocked'(old, name) {
    const run = await fleetInFlight(old, name);
    await old.runOf(`${name}-1`).handle.terminate('By hand.');
    await run.is('blocked');
  },
  async 'fleet-planning'(old, name) {
    const { canary, start } = fleet(old, name);
    canary.hold('check', waiting());
    const run = await start();
    await old.until(() => canary.reached.has('check'));
    await run.signal('pause');
  },
};

/** 0.1.0 gives these only a few seconds, so they begin just before its worker stops. */
export const BRIEF = ['dry-run', 'fleet-planning'];
