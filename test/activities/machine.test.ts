import { status } from '@grpc/grpc-js';
import { afterAll, beforeAll, describe, expect, it, onTestFinished, vi } from 'vitest';
import { show } from '../../src/api/finding.js';
import { install as installByHand, pullInstaller } from '../../src/talos/upgrade.js';
import { type HopBench, intentOf, ONCE, startHopBench } from '../support/hop.js';
import { eventually, workload } from '../support/lab.js';
import { daemonSet, runDaemonSets } from '../support/pods.js';
import { request } from '../unit/domain/planner/cluster.js';

const LABEL = 'node-role.kubernetes.io/control-plane';
const STOCK = 'ghcr.io/siderolabs/installer';
const ARGS = { machine: { install: { extraKernelArgs: ['intel_iommu=on'], grubUseUKICmdline: false } } };
const REBOOT = { api: 'auto', stage: false, rebootMode: 'default', allowQuorumLoss: false };

let bench: HopBench;

beforeAll(async () => {
  bench = await startHopBench({ talos: 'v1.13.8', nodes: [{ name: 'cp', role: 'controlplane' }] });
});
afterAll(() => bench.close());

/** A worker for one test, in which the referee sees these rules broken and no others. */
async function add(name: string, options = {}, broken: string[] = []) {
  await bench.lab.addNode(name, options);
  const { length } = bench.lab.report().violations;
  onTestFinished(async () => {
    await bench.lab.removeNode(name);
    expect(
      bench.lab
        .report()
        .violations.slice(length)
        .map(({ rule }) => rule),
    ).toEqual(broken);
  });
  return bench.ref(name);
}

async function planOf(input: object) {
  const question = { request: request({ ...input, dryRun: true }), limits: { skipped: [] }, scope: 'full' };
  return (await bench.act('planUpgrade', question)).value.plan;
}

/** Claims a node, and has it install. */
async function install(node, { image = `${STOCK}:v1.13.9`, version = 'v1.13.9', drain, ...options } = {}) {
  const intent = intentOf(node, { purpose: 'talos', image, version });
  await bench.act('drainNode', { intent, drain });
  const input = { ...REBOOT, ...options, intent };
  const outcome = await bench.act('installNode', input);
  return { outcome, input, claim: outcome.value, image };
}

/** Takes a node through its upgrade, and returns the first outcome that is not done, or else the warnings. */
async function upgrade(node, options = {}) {
  const { outcome, input, claim, image } = await install(node, options);
  if (outcome.kind !== 'done' || typeof claim === 'string') return outcome;
  await bench.act('rebootNode', { ...input, claim });
  const verdict = await bench.act('verifyNode', { node, claim });
  return verdict.value === 'verified' ? (await bench.act('releaseNode', { node, image })).value : verdict;
}

const reasonsOf = (findings) => findings.map(({ reason }) => reason);

describe('a plan', () => {
  it('takes roles from Talos, whatever the labels say', async () => {
    await add('impostor');
    await bench.lab.kubectl('label', 'node/cp', `${LABEL}-`);
    await bench.lab.kubectl('label', 'node/impostor', `${LABEL}=`);
    expect(await planOf({ talos: 'v1.13.9' })).toMatchObject({
      problems: [],
      nodes: [
        { name: 'cp', role: 'controlplane', platform: 'metal', bootloader: 'grub', etcd: 'v3.6.12' },
        { name: 'impostor', role: 'worker' },
      ],
    });
  });

  it.each([
    ['role', 'State/Get', ({ request }) => request.type.startsWith('MachineTypes'), status.NOT_FOUND],
    [
      'bootloader and Secure Boot state',
      'State/Get',
      ({ request }) => request.type.startsWith('Security'),
      status.NOT_FOUND,
    ],
    ['kernel arguments', 'Read', ({ request }) => request.path === '/proc/cmdline', status.INTERNAL],
  ])('names the node whose %s cannot be read', async (fact, method, when, code) => {
    await add('shy', { configPatch: ARGS });
    onTestFinished(bench.lab.intercept({ node: 'shy', method, when, before: () => ({ code, message: 'no' }) }));
    expect((await planOf({ talos: 'v1.13.9' })).problems).toMatchObject([
      { node: 'shy', message: expect.stringContaining(`cannot read the ${fact} of shy`) },
    ]);
  });

  it('matches a known risk against what a node runs', async () => {
    await add('zfs', { talos: 'v1.13.0', extensions: ['zfs'], schematic: 'a'.repeat(64) });
    await add('iscsi', { talos: 'v1.13.0', extensions: ['iscsi-tools'], schematic: 'b'.repeat(64) });
    expect(
      (await planOf({ talos: 'v1.13.1', nodes: { selector: 'kubernetes.io/hostname!=cp' } })).problems,
    ).toMatchObject([{ reason: 'KnownRisk', node: 'zfs' }]);
  });

  it('names a component that crashes, and is not refused for that or for a lapse', async () => {
    onTestFinished(bench.lab.crashLoop('cp', 'kube-scheduler'));
    onTestFinished(bench.lab.lapseReady('cp', { service: 'cri' }));
    const message = expect.stringMatching(/cri not healthy.*kube-scheduler-cp not ready/);
    await expect
      .poll(() => planOf({ talos: 'v1.13.9' }))
      .toMatchObject({ problems: [], warnings: [{ reason: 'TalosNotReady', node: 'cp', message }] });
  });
});

describe('what only a boot can change', () => {
  it('is read once for each boot', async () => {
    await add('steady');
    const versionOf = async () => (await planOf({ talos: 'v1.13.9' })).nodes.at(-1).talos;
    const before = vi.fn();
    const when = ({ request }) => request.type.startsWith('Security');
    onTestFinished(bench.lab.intercept({ node: 'steady', method: 'State/Get', when, before }));
    expect([await versionOf(), await versionOf(), before.mock.calls.length]).toEqual(['v1.13.8', 'v1.13.8', 1]);

    await bench.lab.talosctl('steady', 'upgrade', `--image=${STOCK}:v1.13.9`);
    expect([await versionOf(), await versionOf(), before.mock.calls.length]).toEqual(['v1.13.9', 'v1.13.9', 2]);
  });
});

describe('kernel arguments on GRUB', () => {
  it('are kept, by the legacy call', async () => {
    const node = await add('grub', { configPatch: ARGS });
    expect(reasonsOf((await planOf({ talos: 'v1.13.9' })).warnings)).toContain('LegacyUpgrade');
    expect(await upgrade(node)).toEqual([]);
    expect(bench.lab.node('grub')).toMatchObject({
      talos: 'v1.13.9',
      kernelArgs: expect.arrayContaining(['intel_iommu=on']),
    });
  });

  it('that are gone after the boot block the node', async () => {
    const node = await add('robbed', { configPatch: ARGS }, ['kernel-args']);
    // The legacy call is lost, and someone installs the same image by the lifecycle API.
    onTestFinished(bench.lab.intercept({ method: 'MachineService/Upgrade', before: () => 'drop' }));
    const image = `${STOCK}:v1.13.9`;
    const intent = intentOf(node, { purpose: 'talos', image, version: 'v1.13.9' });
    await bench.act('drainNode', { intent });
    await bench.act('installNode', { ...REBOOT, intent }, ONCE);
    const claim = JSON.parse((await bench.lab.get('node/robbed')).metadata.annotations['talos-belay/claim']);
    const machine = bench.cluster.machine(node);
    await installByHand(machine, await pullInstaller(machine, image), Date.now() + 30_000, () => {});
    await bench.lab.talosctl('robbed', 'reboot', '--wait=false');
    await bench.lab.untilBooted('robbed');

    expect(await bench.act('verifyNode', { node, claim })).toMatchObject({
      kind: 'blocked',
      findings: [{ reason: 'Regressed', message: expect.stringContaining('without the kernel arguments intel_iommu') }],
    });
  });
});

it('blocks on a node that comes back as another platform', async () => {
  const node = await add('cloud', { platform: 'hcloud', bootloader: 'sd-boot' });
  expect(await upgrade(node)).toMatchObject({
    kind: 'blocked',
    findings: [{ reason: 'Regressed', message: expect.stringContaining('on the platform metal, not hcloud') }],
  });
});

describe.each([
  ['the lifecycle API', {}],
  ['the legacy call', { api: 'legacy' }],
  ['a staged upgrade', { api: 'legacy', stage: true }],
])('by %s, a Ready Node whose Talos', (_, options) => {
  it.each(['stuck-booting', 'extension-waits'])('has the fault %s is named, and upgraded', async (fault) => {
    const node = await add('stuck', { fault });
    expect((await planOf({ talos: 'v1.13.9' })).warnings).toContainEqual(
      expect.objectContaining({ node: 'stuck', message: expect.stringContaining('its stage is booting') }),
    );
    expect(await upgrade(node, options)).toBeInstanceOf(Array);
    expect(bench.lab.node('stuck')).toMatchObject({ talos: 'v1.13.9', installs: 1 });
  });
});

it('stages the upgrade from a release whose own drain can hang', async () => {
  const staged = [];
  onTestFinished(bench.lab.intercept({ method: 'Upgrade', before: ({ request }) => void staged.push(request.stage) }));
  const node = await add('old', { talos: 'v1.9.2' });
  await install(node, { image: `${STOCK}:v1.10.9`, version: 'v1.10.9' });
  expect(staged).toEqual([true]);
});

it('adds no install section to the config of a node that came from a disk image', async () => {
  const node = await add('imaged', {
    talos: 'v1.14.0',
    configFormat: 'classic',
    configPatch: { machine: { install: null } },
  });
  const before = await bench.lab.machineConfig('imaged');
  const image = `factory.talos.dev/metal-installer/${'c'.repeat(64)}:v1.14.1`;
  expect(await upgrade(node, { image, version: 'v1.14.1' })).toEqual([]);
  expect(await bench.lab.machineConfig('imaged')).toBe(before);
});

it("writes its claim past the kubelet's own write, at once and unseen", async () => {
  const node = await add('busy');
  const touch = async () => {
    await bench.lab.kubectl('annotate', '--overwrite', 'node/busy', `at=${Date.now()}`);
  };
  onTestFinished(bench.tap.intercept({ method: 'PATCH', path: /nodes\/busy/, times: 2, before: touch }));
  const to = { purpose: 'talos', image: `${STOCK}:v1.13.9`, version: 'v1.13.9' };
  expect(await bench.act('drainNode', { intent: intentOf(node, to) }, ONCE)).toMatchObject({ kind: 'done' });
  expect(bench.tap.calls.filter(({ path, status }) => path.endsWith('/busy') && status === 409)).toHaveLength(2);
});

describe.each([
  ['v1.13.8', 'v1.13.9'],
  ['v1.14.0', 'v1.14.1'],
])('the lifecycle API of %s', (talos, version) => {
  const image = `registry.example/installer:${version}@sha256:${'d'.repeat(64)}`;
  const INSTALL = {
    method: 'LifecycleService/Upgrade',
    times: 1,
    when: ({ request }) => request.source.imageName !== '',
  };

  it.each([
    ['is not cut', {}],
    ['never arrives', { before: () => 'drop' }],
    ['is cut as it arrives', { before: ({ disconnect }) => disconnect() }],
    ['is cut while the installer runs', { before: ({ disconnect }) => void untilInstalling().then(disconnect) }],
    ['loses its reply', { after: () => 'drop' }],
    [
      'does not find the image',
      { before: ({ request }) => void Object.assign(request.source, { imageName: 'a.example/collected:1' }) },
    ],
  ])('installs an image with a digest once, when the call %s', async (_, cut) => {
    const node = await add('pinned', { talos });
    bench.lab.intercept({ ...INSTALL, ...cut });
    expect((await install(node, { image, version })).claim).toMatchObject({ installed: 'yes' });
    expect(bench.lab.node('pinned')).toMatchObject({ installs: 1, boots: 0 });
  });

  function untilInstalling() {
    const from = bench.lab.report().timeline.length;
    const hasStarted = () =>
      bench.lab
        .report()
        .timeline.slice(from)
        .some(({ event }) => event === 'install-started');
    return eventually('the installer', hasStarted, 30_000, 5);
  }
});

describe('the command offered', () => {
  const to = { purpose: 'talos', image: `${STOCK}:v1.13.9`, version: 'v1.13.9' };

  it("for a drain that is held keeps the budget's name as text", async () => {
    const node = await add('guarded');
    const name = `pg;touch\${IFS}x`;
    const [deployment, budget] = workload({ replicas: 1, node: node.name, budget: { minAvailable: 1 } });
    await bench.lab.apply(deployment, { ...budget, metadata: { name, namespace: 'default' } });
    await expect.poll(async () => (await bench.lab.get('pdb', name)).status.currentHealthy).toBe(1);

    const { drain } = request({ talos: to.version });
    const { findings } = await bench.act('drainNode', { intent: intentOf(node, to), drain }, ONCE);
    expect(findings.map(show)).toMatchObject([{ remedy: `kubectl -n default describe pdb '${name}'` }]);
    await bench.lab.kubectl('delete', 'deployments,pdb', '--all');
  });

  it('for a node that is left behind clears both its claim and its cordon', async () => {
    const node = await add('left');
    await bench.act('drainNode', { intent: intentOf(node, to), drain: request({ talos: to.version }).drain });
    await bench.act('installNode', { ...REBOOT, intent: intentOf(node, to) });
    const [{ commands }] = (await bench.act('sweepClaims', { reached: {} })).value.unfinished;

    await bench.lab.kubectl(...commands[0].words.slice(1));
    const { metadata, spec } = await bench.lab.get('node', node.name);
    expect([metadata.annotations?.['talos-belay/claim'], spec.unschedulable]).toEqual([undefined, undefined]);
  });
});

describe('a slow pull', () => {
  const pullsOn = (...nodes) => ({
    pulls: nodes.map((node) => ({ node, images: { installer: `${STOCK}:v1.13.9` } })),
    ahead: true,
  });

  it('is named with its time so far, is not started again, and finishes', async () => {
    const input = { ...pullsOn(await add('slow', { pullTime: '6s' })), ahead: false };
    const message = expect.stringMatching(/^slow has been pulling .* for \d+ s\.$/);
    expect(await bench.act('pullImages', input, ONCE)).toEqual({
      kind: 'waiting',
      findings: [{ reason: 'Pulling', node: 'slow', message }],
      timeoutMs: expect.toSatisfy((ms) => ms >= 20 * 60_000),
    });
    expect(await bench.act('pullImages', input)).toEqual({ kind: 'done', value: ['slow'] });
    expect(bench.lab.countCalls({ method: 'Pull', node: 'slow' })).toBe(1);
  });

  it('holds only its own node, once another has proved the image', async () => {
    const slow = await add('sd-card', { talos: 'v1.12.6', pullTime: '9m' });
    expect(await bench.act('pullImages', pullsOn(await add('quick'), slow))).toEqual({
      kind: 'done',
      value: ['quick'],
    });
    expect(await bench.act('pullImages', { ...pullsOn(slow), ahead: false }, ONCE)).toMatchObject({
      findings: [{ reason: 'Pulling', node: 'sd-card' }],
    });
    expect(bench.lab.countCalls({ method: 'ImagePull', node: 'sd-card' })).toBe(1);
  });
});

describe('a comparison', () => {
  /** A worker with a pod of `agent`, taken through its upgrade as far as the comparison. */
  async function verifiedWithAgent(name: string, script: Record<string, string>) {
    const node = await add(name);
    await runDaemonSets(bench.lab, daemonSet('agent', script, { nodeSelector: { 'kubernetes.io/hostname': name } }));
    const [pod] = (await bench.lab.get('pods', '--selector=app=agent', `--field-selector=spec.nodeName=${name}`)).items;
    const inventory = (await bench.act('takeInventory', { node })).value;
    const { input, claim } = await install(node, { drain: request({ talos: 'v1.13.9' }).drain });
    await bench.act('rebootNode', { ...input, claim });
    await bench.act('verifyNode', { node, claim });
    const compare = (call: object) => bench.act('compareNode', { node, claim, inventory, onRegression: 'block' }, call);
    const setStatus = (status: object) =>
      bench.lab.kubectl('patch', 'pod', pod.metadata.name, '--subresource=status', '-p', JSON.stringify({ status }));
    return { pod, compare, setStatus };
  }

  it("does not believe a pod's status from the boot before", async () => {
    const { pod, compare, setStatus } = await verifiedWithAgent('stale', { 'fails-on-talos': 'v1.13.9' });
    const isReady = async () => (await bench.lab.get('pod', pod.metadata.name)).status.containerStatuses[0].ready;
    await eventually('the crash', async () => !(await isReady()));
    const outcome = await eventually('a look at the old status', async () => {
      await setStatus(pod.status);
      const outcome = await compare({ ...ONCE, late: true });
      return (await isReady()) && outcome;
    });
    expect(outcome.findings).toMatchObject([
      { reason: 'Regressed', message: expect.stringContaining('default/agent') },
    ]);
  });

  it('lifts the cordon for a pod that needs that, and keeps the claim', async () => {
    const { compare } = await verifiedWithAgent('shy', { 'needs-uncordon': 'true' });
    expect((await bench.lab.get('node', 'shy')).spec.unschedulable).toBe(true);
    expect(await compare({})).toEqual({ kind: 'done', value: { hasWaited: true, warnings: [] } });
    const { spec, metadata } = await bench.lab.get('node', 'shy');
    expect([spec.unschedulable, Object.keys(metadata.annotations)]).toEqual([
      undefined,
      expect.arrayContaining(['talos-belay/claim']),
    ]);
  });
});
