import { setTimeout as sleep } from 'node:timers/promises';
import { status } from '@grpc/grpc-js';
import { ActivityNotFoundError } from '@temporalio/client';
import { CancelledFailure } from '@temporalio/common';
import { beforeAll, describe, expect, it, onTestFinished, vi } from 'vitest';
import { SEND_WINDOW_MS } from '../../src/activities/node/last-gates.js';
import { readLock, writeLock } from '../../src/kubernetes/lease.js';
import { claimOf, getNode, writeClaim } from '../../src/kubernetes/nodes.js';
import { attempt, type HopBench, intentOf, ONCE, startHopBench } from '../support/hop.js';
import { eventually, nodes } from '../support/lab.js';

const RUNNING = 'v1.13.8';
const TARGET = { purpose: 'talos', image: 'ghcr.io/siderolabs/installer:v1.13.9', version: 'v1.13.9' };
const KUBELET = { purpose: 'kubelet', image: 'ghcr.io/siderolabs/kubelet:v1.33.5', version: 'v1.33.5' };
const DRAIN = { enabled: true, podSelector: '', waitForVolumes: false, force: [] };
const CORDON_ONLY = { ...DRAIN, enabled: false };
const REBOOT = { api: 'auto', stage: false, rebootMode: 'default', allowQuorumLoss: false, drain: CORDON_ONLY };
const US = { format: 1, temporal: 't', namespace: 'default', workflowId: 'w', run: 'run-1' } as const;
const SYSTEM = '--namespace=kube-system';
const LEASE = /leases(\/belay)?$/;
/** An empty name only asks whether an installer is running. */
const INSTALL = { method: 'Upgrade', when: ({ request }) => request.source?.imageName !== '' };
const REFUSE = () => ({ code: status.PERMISSION_DENIED, message: 'not in this test' });

let bench: HopBench;
let workers = 0;
/** Every call to Talos that changes a machine. */
const sent: { method: string; request: object }[] = [];

beforeAll(async () => {
  // Pods that are slow to stop keep a node on its way down for as long as a test looks.
  bench = await startHopBench({ talos: RUNNING, nodes: nodes(3), timing: { podStop: '10m' } });
  for (const filter of [INSTALL, { method: 'Reboot' }, { method: 'ApplyConfiguration' }]) {
    bench.lab.intercept({ ...filter, before: (call) => void sent.push(call) });
  }
  return () => bench.close();
});

/** What was asked of Talos and Kubernetes, besides readings and events, while `work` ran. */
async function changesOf(work: () => Promise<unknown>): Promise<string[]> {
  const [talos, kubernetes] = [sent.length, bench.tap.calls.length];
  await work();
  const isWrite = ({ method, path }) => method !== 'GET' && !/dryRun=All|selfsubjectreviews|\/events/.test(path);
  const writes = bench.tap.calls.slice(kubernetes).filter(isWrite);
  return [
    ...writes.map(({ method, path }) => `${method} ${path.split('?')[0]}`),
    ...sent.slice(talos).map(({ method }) => method),
  ];
}

/** One look of an activity: its value or its reasons, and what it changed. */
async function look(name: string, input: object, call = {}) {
  let outcome: { value?: unknown; findings?: { reason: string }[] };
  const changes = await changesOf(async () => (outcome = await bench.act(name, input, { ...ONCE, ...call })));
  return { result: outcome.findings?.map(({ reason }) => reason) ?? outcome.value, changes };
}

const unchanged = (result: unknown) => ({ result, changes: [] });
const read = ({ name }) => getNode(bench.cluster.kubernetes, name);
const stepOf = (node, from = RUNNING) => intentOf(node, TARGET, { from });
const draining = (node, drain = DRAIN, to = TARGET) => ({ intent: intentOf(node, to), drain });
const claimOn = async (node) => claimOf(await read(node));

/** A worker for one test. */
async function worker(options = {}) {
  const name = `w-${++workers}`;
  await bench.lab.addNode(name, options);
  onTestFinished(() => bench.lab.removeNode(name));
  return bench.ref(name);
}

/** Claims and cordons a node, and returns the input of the steps that follow. */
async function claimed(node, to = TARGET) {
  await bench.act('drainNode', draining(node, CORDON_ONLY, to));
  return { ...REBOOT, node, intent: intentOf(node, to), claim: await claimOn(node) };
}

async function installed(node) {
  const input = await claimed(node);
  return { ...input, claim: (await bench.act('installNode', input)).value };
}

async function committedToKubelet(node) {
  await claimed(node, KUBELET);
  await bench.act('applyComponent', intentOf(node, KUBELET));
  return node;
}

async function failedToInstall() {
  const input = await claimed(await worker({ fault: 'install-fails' }));
  expect(await bench.act('installNode', input)).toMatchObject({ value: { failed: { reason: 'InstallFailed' } } });
  return input;
}

async function withPod(node) {
  const spec = { nodeName: node.name, containers: [{ name: 'app', image: 'registry.example/app:1' }] };
  const { uid } = await read(node);
  const ownerReferences = [{ apiVersion: 'v1', kind: 'Node', name: node.name, uid, controller: true }];
  await bench.lab.apply({ apiVersion: 'v1', kind: 'Pod', metadata: { name: node.name, ownerReferences }, spec });
  const path = `/api/v1/namespaces/default/pods/${node.name}`;
  await eventually(
    'the pod',
    async () => (await bench.cluster.kubernetes.json('GET', path)).status.phase === 'Running',
  );
  return node;
}

/** Leaves a node on its way down, for as long as its pod takes to stop. */
async function beginShutdown(node) {
  await withPod(node);
  await bench.lab.talosctl(node.name, 'reboot', '--wait=false');
  await eventually('the shutdown', () => !bench.lab.node(node.name).ready);
}

async function rebootByHand({ name }) {
  const { bootId } = await read({ name });
  await bench.lab.talosctl(name, 'reboot', '--wait=false');
  await bench.lab.untilBooted(name);
  await eventually('the kubelet to report', async () => (await read({ name })).bootId !== bootId);
}

/** Returns the function that moves a clock on, as it moves for a worker that is frozen. */
function skewable(clock: { now(): number }) {
  const now = clock.now.bind(clock);
  let skew = 0;
  const spy = vi.spyOn(clock, 'now').mockImplementation(() => now() + skew);
  onTestFinished(() => spy.mockRestore());
  return (ms: number) => void (skew += ms);
}

/** An attempt of the workflow `w`, which Temporal answers with `heartbeat`. */
function attemptOn({ temporal = US.temporal, heartbeat = async () => {} } = {}) {
  const workflowService = { getClusterInfo: async () => ({ clusterId: temporal }) };
  const info = { heartbeatTimeoutMs: 8000, namespace: US.namespace, workflowExecution: { workflowId: US.workflowId } };
  return attempt(info, { workflowService, activity: { heartbeat }, withAbortSignal: (_, work) => work() });
}

const timedOut = () => attemptOn({ heartbeat: () => Promise.reject(new ActivityNotFoundError('timed out')) });

function cancelled() {
  const environment = attempt();
  environment.cancel();
  return environment;
}

describe('only the current attempt of the run that holds the lock may', () => {
  const sync = (prune: boolean) => [
    'syncManifests',
    { nodes: [bench.ref('cp-1')], version: 'v1.33.4', manifests: { sync: true, prune, recreate: [] } },
  ];
  const listInInventory = (name: string) =>
    bench.lab.kubectl(
      'patch',
      SYSTEM,
      'configmap/talos-bootstrap-manifests-inventory',
      `--patch={"data":{"default_${name}__ConfigMap":""}}`,
    );

  it.each([
    ['claim a node', /nodes/, async () => ['drainNode', draining(await worker())]],
    [
      'put a cordon back',
      /nodes/,
      async () => {
        const { node } = await claimed(await worker());
        await bench.lab.kubectl('uncordon', node.name);
        return ['drainNode', draining(node)];
      },
    ],
    [
      'evict a pod',
      /eviction/,
      async () => {
        const { node, claim } = await claimed(await withPod(await worker()));
        const evictOnce = [(await bench.lab.get('pod', node.name)).metadata.uid];
        await writeClaim(bench.cluster.kubernetes, await read(node), { ...claim, evictOnce });
        return ['drainNode', draining(node)];
      },
    ],
    [
      'pin the images in a machine config',
      /ApplyConfiguration/,
      async () => {
        const node = await worker({ talos: 'v1.10.9', configPatch: { machine: { kubelet: null } } });
        return ['prepareNode', stepOf(node, 'v1.10.9')];
      },
    ],
    ['install', /LifecycleService\/Upgrade/, async () => ['installNode', await claimed(await worker())]],
    [
      'send the legacy call',
      /MachineService\/Upgrade/,
      async () => ['installNode', { ...(await claimed(await worker())), api: 'legacy' }],
    ],
    ['reboot', /Reboot/, async () => ['rebootNode', await installed(await worker())]],
    ['record a rollback', /nodes/, async () => ['verifyNode', await installed(await worker())]],
    [
      'set the install image',
      /ApplyConfiguration/,
      async () => {
        const input = await installed(await worker());
        await rebootByHand(input.node);
        return ['releaseNode', { ...input, image: TARGET.image }];
      },
    ],
    [
      'release a node',
      /nodes/,
      async () => ['releaseNode', { node: await committedToKubelet(await worker()), image: KUBELET.image }],
    ],
    ['stand down', /nodes/, async () => ['standDown', await claimed(await worker())]],
    ['sweep the claims', /nodes/, async () => ['sweepClaims', { ...(await claimed(await worker())), reached: {} }]],
    [
      'clear the record of a failure',
      /nodes/,
      async () => ['awaitRetry', await failedToInstall(), { retried: 'InstallFailed' }],
    ],
    ['commit to a kubelet', /nodes/, async () => ['applyComponent', (await claimed(await worker(), KUBELET)).intent]],
    ['mark a hop', /nodes/, async () => ['markHop', { nodes: [await worker()], version: KUBELET.version }]],
    [
      "set a component's image",
      /ApplyConfiguration/,
      async () => ['applyComponent', intentOf(await worker(), KUBELET)],
    ],
    [
      'write a manifest',
      /kube-dns/,
      async () => {
        await bench.lab.kubectl('patch', SYSTEM, 'service/kube-dns', '--patch={"spec":{"selector":{"k8s-app":"x"}}}');
        return sync(false);
      },
    ],
    [
      'prune an object',
      /DELETE .*stray/,
      async () => {
        await bench.lab.kubectl('create', 'configmap', 'stray');
        await listInInventory('stray');
        return sync(true);
      },
    ],
    ["write Talos' inventory", /inventory/, () => listInInventory('gone').then(() => sync(true))],
  ])('%s', async (_, change, arrange) => {
    const [name, input, call] = await arrange();
    const act = (run: string, environment?) => bench.act(name, input, { ...ONCE, ...call, run }, environment);
    const errors = [];
    const refused = await changesOf(async () => {
      for (const [run, environment] of [['run-2'], ['run-1', timedOut()], ['run-1', cancelled()]]) {
        errors.push(await act(run, environment).catch((error) => error));
      }
    });
    expect(refused).toEqual([]);
    expect(errors).toMatchObject([
      { type: 'LockLost' },
      expect.any(ActivityNotFoundError),
      expect.any(CancelledFailure),
    ]);
    expect(await changesOf(() => act('run-1', attemptOn()))).toContainEqual(expect.stringMatching(change));
  });
});

describe('the lock', () => {
  const holder = async () => (await readLock(bench.cluster.kubernetes))?.holder.run;
  const giveTo = async (run: string, temporal: string = US.temporal) =>
    writeLock(bench.cluster.kubernetes, { ...US, run, temporal }, await readLock(bench.cluster.kubernetes));
  const take = (environment) => bench.act('takeLock', {}, { ...ONCE, run: 'run-2' }, environment);
  const restoreAfterwards = () => onTestFinished(() => giveTo(US.run));

  it('is lost when someone clears it', async () => {
    restoreAfterwards();
    const input = draining(await worker());
    await bench.lab.kubectl('delete', SYSTEM, 'lease/belay');
    await expect(bench.act('drainNode', input)).rejects.toMatchObject({ type: 'LockLost' });
  });

  it('is taken over from the same workflow, but not from another Temporal', async () => {
    restoreAfterwards();
    expect(await take(attemptOn({ temporal: 'other' }))).toMatchObject({ findings: [{ reason: 'Locked' }] });
    expect(await holder()).toBe('run-1');
    await take(attemptOn());
    expect(await holder()).toBe('run-2');
  });

  it.each([
    ['taken', 'takeLock', 'run-2'],
    ['released', 'releaseLock', 'run-1'],
  ])('is not %s by an attempt that has timed out', async (_, name, run) => {
    restoreAfterwards();
    await expect(bench.act(name, {}, { run }, timedOut())).rejects.toThrow(ActivityNotFoundError);
    expect(await holder()).toBe('run-1');
  });

  it('is not released by a run that does not hold it', async () => {
    restoreAfterwards();
    await bench.act('releaseLock', {}, { run: 'run-2' });
    expect(await holder()).toBe('run-1');
  });

  it.each([
    ['takeLock', 'PUT', 'run-2'],
    ['releaseLock', 'DELETE', 'run-1'],
  ])('stays with a rival who wins it in the middle of %s', async (name, method, run) => {
    restoreAfterwards();
    onTestFinished(bench.tap.intercept({ method, path: LEASE, times: 1, before: () => giveTo('rival', 'other') }));
    await bench.act(name, {}, { ...ONCE, run }, attemptOn());
    expect(await holder()).toBe('rival');
  });

  it('is not taken while tuppr is upgrading', async () => {
    restoreAfterwards();
    const [group, kind, plural] = ['tuppr.home-operations.com', 'TalosUpgrade', 'talosupgrades'];
    const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
    const versions = [{ name: 'v1alpha1', served: true, storage: true, schema }];
    await bench.lab.apply({
      apiVersion: 'apiextensions.k8s.io/v1',
      kind: 'CustomResourceDefinition',
      metadata: { name: `${plural}.${group}` },
      spec: { group, scope: 'Cluster', names: { kind, plural }, versions },
    });
    const body = { apiVersion: `${group}/v1alpha1`, kind, metadata: { name: 'os' }, status: { phase: 'Upgrading' } };
    const path = `/apis/${group}/v1alpha1/${plural}`;
    await eventually('the new kind', () => bench.cluster.kubernetes.json('POST', path, { body }));
    onTestFinished(() => bench.cluster.kubernetes.json('DELETE', `${path}/os`));
    expect(await take(attemptOn())).toMatchObject({ findings: [{ reason: 'TupprActive' }] });
    expect(await holder()).toBe('run-1');
  });
});

it('changes nothing in a cluster other than the one that the run began on', async () => {
  const input = draining(await worker());
  expect(await look('drainNode', input, { clusterId: 'another' })).toEqual(unchanged(['WrongCluster']));
});

describe('a claim', () => {
  it.each([
    ['claim', (node) => bench.act('applyComponent', intentOf(node, KUBELET))],
    ['cordon', ({ name }) => bench.lab.kubectl('uncordon', name)],
    ['boot', rebootByHand],
  ])('is not written when the %s has changed since it was read', async (_, change) => {
    const { node } = await claimed(await worker(), KUBELET);
    const stale = await read(node);
    await change(node);
    await expect(writeClaim(bench.cluster.kubernetes, stale, null)).rejects.toMatchObject({ code: 409 });
    expect(await claimOn(node)).toBeDefined();
  });

  it('takes no verdict on an install other than the one that it marks', async () => {
    const { node, claim } = await installed(await worker());
    const earlier = { ...claim, sent: { ...claim.sent, at: new Date(0).toISOString() } };
    expect((await look('verifyNode', { node, claim: earlier })).changes).toEqual([]);
  });

  it('outlasts standing down, a sweep and another target, once its install is sent', async () => {
    const { node } = await installed(await worker());
    expect((await look('standDown', { node })).changes).toEqual([]);
    const left = { unfinished: [{ reason: 'LeftInCluster', node: node.name }] };
    expect(await look('sweepClaims', { reached: {} })).toMatchObject(unchanged(left));
    expect((await look('drainNode', draining(node, CORDON_ONLY, KUBELET))).changes).toEqual([]);
    expect((await look('releaseNode', { node, image: KUBELET.image })).changes).toEqual([]);
  });

  it("leaves someone else's cordon in place", async () => {
    const node = await worker();
    await bench.lab.kubectl('cordon', node.name);
    await claimed(node);
    await bench.act('standDown', { node });
    expect([await claimOn(node), (await read(node)).cordoned]).toEqual([undefined, true]);
  });

  it('keeps a failed install from being sent again until retry', async () => {
    const input = await failedToInstall();
    const failed = await claimOn(input.node);
    // A reboot takes the installer's log with it, so only the claim still tells.
    await rebootByHand(input.node);
    expect(await look('installNode', input)).toEqual(unchanged(failed));
    expect(await look('awaitRetry', input)).toEqual(unchanged(['InstallFailed']));
    expect(await claimOn(input.node)).toEqual(failed);
  });
});

describe('an install', () => {
  it('is sent only by the attempt whose mark was written', async () => {
    const input = await claimed(await worker());
    const rival = () => bench.act('installNode', input).then(() => {});
    onTestFinished(bench.tap.intercept({ method: 'PATCH', body: /sent/, times: 1, before: rival }));
    expect((await bench.act('installNode', input)).value).toEqual(await claimOn(input.node));
    expect(bench.lab.node(input.node.name).installs).toBe(1);
  });

  it('is not sent again while the attempt that marked it may still send it', async () => {
    const input = await claimed(await worker());
    const { name } = input.node;
    let arrive: () => void;
    bench.lab.intercept({ ...INSTALL, times: 1, before: () => new Promise((resolve) => (arrive = resolve)) });
    const first = bench.act('installNode', input);
    await eventually('the first call', () => arrive);

    // The successor finds nothing at the start of the window, and twice at its very end. Only then does the call land.
    const began = Date.now();
    const clock = vi.spyOn(Date, 'now').mockReturnValue(began);
    onTestFinished(() => clock.mockRestore());
    let looks = 0;
    const afterLook = async () => {
      clock.mockReturnValue(began + SEND_WINDOW_MS - 1);
      if (++looks < 3) return;
      arrive();
      await bench.lab.waitForEvent({ node: name, event: 'install-started' });
      clock.mockRestore();
    };
    onTestFinished(bench.lab.intercept({ method: 'Logs', node: name, times: 3, after: afterLook }));
    const { changes } = await look('installNode', input);
    clock.mockRestore();
    arrive();
    await first;
    expect(changes).not.toContain('LifecycleService/Upgrade');
    expect(bench.lab.node(name).installs).toBe(1);
  });

  it.each(['auto', 'legacy'])('is not sent by a worker that was frozen after its mark, with api: %s', async (api) => {
    const input = { ...(await claimed(await worker())), api };
    const freeze = skewable(Date);
    onTestFinished(bench.tap.intercept({ body: /sent/, status: 200, times: 1, after: () => freeze(SEND_WINDOW_MS) }));
    const { changes } = await look('installNode', input);
    expect(changes).not.toContainEqual(expect.stringContaining('Upgrade'));
    expect(changes).toContain(`PATCH /api/v1/nodes/${input.node.name}`);
  });

  it.each([
    ['nothing happened', 1],
    ['the attempt timed out', 0],
    ['the node rebooted', 0],
  ])('whose mark was slow to write, while %s, is sent %i times', async (meanwhile, installs) => {
    const input = await claimed(await worker());
    let isTimedOut = false;
    const heartbeat = async () => (isTimedOut ? Promise.reject(new ActivityNotFoundError('timed out')) : undefined);
    const after = async () => {
      isTimedOut = meanwhile === 'the attempt timed out';
      await Promise.all([sleep(SEND_WINDOW_MS), meanwhile === 'the node rebooted' && rebootByHand(input.node)]);
    };
    // As the kubelet may at any time, this makes the first write of the mark fail with a conflict.
    const before = async () => {
      await bench.lab.kubectl('label', 'node', input.node.name, 'written=again');
    };
    onTestFinished(bench.tap.intercept({ body: /sent/, times: 1, before }));
    onTestFinished(bench.tap.intercept({ body: /sent/, status: 200, times: 1, after }));
    await bench.act('installNode', input, ONCE, attemptOn({ heartbeat })).catch(String);
    expect(bench.lab.countCalls({ method: 'Upgrade', node: input.node.name })).toBe(installs);
  });

  it('is not sent to a node that runs the target already', async () => {
    const input = await claimed(await worker());
    await bench.lab.talosctl(input.node.name, 'upgrade', '--image', TARGET.image, '--wait=false');
    await bench.lab.untilBooted(input.node.name);
    expect(await look('installNode', input)).toEqual(unchanged('changed'));
  });

  it('is not sent to a node that is on its way down', async () => {
    const input = await claimed(await worker());
    await beginShutdown(input.node);
    expect(await look('installNode', input)).toEqual(unchanged(['NodeBusy']));
  });

  it('of unknown outcome is not sent again', async () => {
    const input = await installed(await worker());
    // The mark is of another image, so the log shows an install that is not ours.
    const image = 'registry.example/installer:v1.13.9';
    const claim = { ...input.claim, image, installed: undefined, sent: { ...input.claim.sent, storedAs: image } };
    await writeClaim(bench.cluster.kubernetes, await read(input.node), claim);
    expect(await look('installNode', input)).toEqual(unchanged(['InstallOutcomeUnknown']));
  });

  it('is planned again for a node whose version or role is not as planned', async () => {
    const node = await worker();
    expect(await look('prepareNode', stepOf(node))).toEqual(unchanged('ready'));
    expect(await look('prepareNode', stepOf(node, 'v1.13.7'))).toEqual(unchanged('changed'));
    const miscast = { ...bench.ref('cp-1'), role: 'worker' };
    expect(await look('prepareNode', stepOf(miscast))).toEqual(unchanged('changed'));
  });
});

describe('a reboot', () => {
  it('is not sent by a worker that was frozen after its last reading', async () => {
    const input = await installed(await worker());
    const freeze = skewable(Date);
    onTestFinished(bench.tap.intercept({ path: LEASE, times: 1, after: () => freeze(SEND_WINDOW_MS) }));
    expect((await look('rebootNode', input)).changes).toEqual([]);
  });

  it('is not sent to a node that has rebooted since the attempt first looked', async () => {
    const input = await installed(await worker());
    const path = new RegExp(`nodes/${input.node.name}$`);
    onTestFinished(bench.tap.intercept({ path, times: 1, after: () => rebootByHand(input.node) }));
    await bench.act('rebootNode', input, ONCE);
    expect(bench.lab.countCalls({ method: 'Reboot', node: input.node.name })).toBe(1);
  });

  it("is left to Talos' own sequence after the legacy call", async () => {
    const input = await claimed(await worker());
    const claim = { ...input.claim, sent: { at: new Date().toISOString(), api: 'legacy' } };
    expect(await look('rebootNode', { ...input, claim })).toEqual(unchanged(['Rebooting']));
  });

  it('waits for a pod that is still on the node, and for a cordon that was lifted', async () => {
    const input = { ...(await installed(await withPod(await worker()))), drain: DRAIN };
    await bench.lab.kubectl('uncordon', input.node.name);
    expect(await look('rebootNode', input)).toEqual({
      result: ['CordonLifted'],
      changes: [expect.stringMatching(/^PATCH/)],
    });
    expect(await look('rebootNode', input)).toEqual({
      result: ['PodsStopping'],
      changes: [expect.stringMatching(/eviction$/)],
    });
  });
});

it('overrides a disruption budget only when it is named and the drain is late', async () => {
  const node = await worker();
  await bench.lab.deploy({ name: 'db', replicas: 1, budget: { minAvailable: 1 }, node: node.name });
  onTestFinished(() => bench.lab.kubectl('delete', 'deployment/db', 'pdb/db', '--wait=false'));
  const deletes = async (force: string[], late: boolean) => {
    const { changes } = await look('drainNode', draining(node, { ...DRAIN, force }), { late });
    return changes.some((change) => change.startsWith('DELETE'));
  };
  expect(await deletes(['default/db'], false)).toBe(false);
  expect(await deletes(['default/other'], true)).toBe(false);
  expect(await deletes(['default/db'], true)).toBe(true);
});

const silenceEtcd = (node: string) => bench.lab.intercept({ method: 'EtcdStatus', node, before: () => 'drop' });
const hideApiServers = () => bench.tap.intercept({ path: /pods\/kube-apiserver-/, before: () => ({ status: 404 }) });

describe('a node is not verified', () => {
  /** Verifying judges what a node runs, so one that has run the claim's version all along will do. */
  const arrived = (node, claim = {}) => ({ node, claim: { ...TARGET, version: RUNNING, ...claim } });

  it('on a Ready from the boot before', async () => {
    const input = arrived(await worker());
    expect(await bench.act('verifyNode', input)).toMatchObject({ value: 'verified' });
    const patch = '--patch={"status":{"nodeInfo":{"bootID":"the-boot-before"}}}';
    await bench.lab.kubectl('patch', `node/${input.node.name}`, '--subresource=status', patch);
    expect(await look('verifyNode', input)).toEqual(unchanged(['NotReady']));
  });

  it('with another schematic', async () => {
    const input = arrived(await worker({ schematic: 'a'.repeat(64) }), { schematic: 'b'.repeat(64) });
    expect(await look('verifyNode', input)).toEqual(unchanged(['WrongSchematic']));
  });

  it('when its machine registers under another name', async () => {
    const node = await worker();
    bench.lab.renameAtNextBoot(node.name, 'renamed');
    await bench.lab.talosctl(node.name, 'reboot', '--wait=false');
    await bench.lab.untilBooted(node.name);
    onTestFinished(() => bench.lab.kubectl('delete', `node/${node.name}`));
    expect(await look('verifyNode', arrived(node))).toEqual(unchanged(['NodeRenamed']));
    expect(await look('prepareNode', stepOf(node))).toEqual(unchanged(['NodeRenamed']));
  });

  it.each([
    ['etcd member does not answer', 'EtcdUnhealthy', () => silenceEtcd('cp-1')],
    ['API server is not ready', 'NotReady', hideApiServers],
  ])('while its %s', async (_, reason, afflict) => {
    const input = arrived(bench.ref('cp-1'));
    expect(await bench.act('verifyNode', input)).toMatchObject({ value: 'verified' });
    onTestFinished(afflict());
    expect(await look('verifyNode', input)).toEqual(unchanged([reason]));
  });
});

describe('a control plane', () => {
  let toReboot: object;
  let toUpgrade: object;

  beforeAll(async () => {
    toReboot = await installed(bench.ref('cp-1'));
    toUpgrade = { ...(await claimed(bench.ref('cp-2'))), api: 'legacy' };
    // A call that slips through is still counted, but leaves the lab as the next test needs it.
    bench.lab.intercept({ method: 'Reboot', node: 'cp-1', before: REFUSE });
    bench.lab.intercept({ method: 'Upgrade', node: 'cp-2', before: REFUSE });
  });

  const untilCovered = async () => expect(await bench.act('awaitCover', toReboot)).toMatchObject({ kind: 'done' });
  const isStatus = ({ request }) => request.type.startsWith('MachineStatuses');

  it.each([
    ['another etcd member does not answer', 'EtcdUnhealthy', () => silenceEtcd('cp-3')],
    [
      'another does not say what stage it is in',
      'EtcdUnhealthy',
      () => bench.lab.intercept({ method: 'State/Get', node: 'cp-3', when: isStatus, before: () => 'drop' }),
    ],
    ['no other API server serves', 'LastApiServer', hideApiServers],
    ["another's container runtime is unwell", 'ControlPlaneSettling', () => bench.lab.lapseReady('cp-3')],
  ])('does not pass its gate, reboot, get the legacy call or a new component while %s', async (_, reason, afflict) => {
    await untilCovered();
    onTestFinished(afflict());
    const held = unchanged([reason]);
    expect(await look('awaitCover', toReboot)).toEqual(held);
    expect(await look('rebootNode', toReboot)).toEqual(held);
    expect(await look('installNode', toUpgrade)).toEqual(held);
    const apiServer = {
      purpose: 'kube-apiserver',
      version: 'v1.33.5',
      image: 'registry.k8s.io/kube-apiserver:v1.33.5',
    };
    expect(await look('applyComponent', intentOf(bench.ref('cp-1'), apiServer))).toEqual(unchanged('withdrawn'));
  });

  it('is judged by the role that Talos gives it, not by that in the plan', async () => {
    await untilCovered();
    onTestFinished(silenceEtcd('cp-3'));
    const intent = stepOf({ ...bench.ref('cp-1'), role: 'worker' });
    expect(await look('rebootNode', { ...toReboot, intent })).toEqual(unchanged(['EtcdUnhealthy']));
  });

  it('waits until another has been well for as long as it was unwell', async () => {
    await untilCovered();
    const pass = skewable(performance);
    const recover = bench.lab.lapseReady('cp-3');
    onTestFinished(recover);
    await look('awaitCover', toReboot);
    pass(30_000);
    await look('awaitCover', toReboot);
    recover();
    await eventually('cp-3 to be ready', () => bench.lab.node('cp-3').ready);
    const { result } = await look('awaitCover', toReboot);
    pass(30_000);
    await untilCovered();
    expect(result).toEqual(['ControlPlaneSettling']);
  });

  it("is sent down once it has cover, with Talos' own etcd checks left on", async () => {
    await untilCovered();
    expect((await look('rebootNode', toReboot)).changes).toEqual(['MachineService/Reboot']);
    await look('installNode', toUpgrade);
    expect(sent.at(-1)).toMatchObject({ method: 'MachineService/Upgrade', request: { force: false, preserve: false } });
  });

  // This comes last, since cp-3 stays on its way down.
  it('is not rebooted while another is on its way down, though its etcd member is still healthy', async () => {
    await untilCovered();
    await beginShutdown(bench.ref('cp-3'));
    expect(await look('rebootNode', toReboot)).toEqual(unchanged(['EtcdUnhealthy']));
  });
});
