import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { createServer } from 'node:https';
import { json } from 'node:stream/consumers';
import { beforeAll, describe, expect, it, onTestFinished, vi } from 'vitest';
import { parse } from 'yaml';
import { hookJob } from '../../../src/activities/safeguards/hook-job.js';
import { type HopBench, intentOf, ONCE, startHopBench } from '../../support/hop.js';
import { eventually, nodes, workload } from '../../support/lab.js';
import { applyForTest, barePod, deployWith, nodeWebhook, uidOf } from '../../support/pods.js';
import { request } from '../../unit/domain/planner/cluster.js';

const TARGET = { purpose: 'talos', image: 'ghcr.io/siderolabs/installer:v1.13.9', version: 'v1.13.9' };
const ADMISSION = 'admissionregistration.k8s.io/v1';

let bench: HopBench;
let workers = 0;

beforeAll(async () => {
  bench = await startHopBench({ talos: 'v1.13.8', nodes: nodes(1) });
  return () => bench.close();
});

/** A worker for one test, and the ways to drain it. */
async function worker() {
  const name = `w-${++workers}`;
  await bench.lab.addNode(name);
  onTestFinished(() => bench.lab.removeNode(name));
  const intent = intentOf(bench.ref(name), TARGET);
  const drain = (options = {}, call = {}) =>
    bench.act('drainNode', { intent, drain: request({ talos: TARGET.version, drain: options }).drain }, call);
  return {
    name,
    drain,
    look: async (options = {}, call = {}) => (await drain(options, { ...ONCE, ...call })).findings ?? [],
    pods: async () => (await bench.lab.get('pods', `--field-selector=spec.nodeName=${name}`)).items,
  };
}

const single = (name: string, node: string, budget: object | false = false) => ({ name, node, replicas: 1, budget });
const open = (name: string) => bench.lab.kubectl('patch', 'pdb', name, '--patch={"spec":{"minAvailable":0}}');
const reasons = (findings) => findings.map(({ reason }) => reason);

describe('a guarded pod holds the drain', () => {
  it('if it landed while someone else lifted the cordon and put it back, however long after our own', async () => {
    const node = await worker();
    const { transport } = bench.cluster.kubernetes;
    const clock = vi.spyOn(transport, 'serverTime', 'get').mockReturnValue(Date.now() - 3_600_000);
    expect(await node.look()).toEqual([]);
    clock.mockRestore();
    await bench.lab.kubectl('uncordon', node.name);
    await deployWith(bench.lab, single('late', node.name, { minAvailable: 1 }), {});
    await bench.lab.kubectl('cordon', node.name);
    expect(reasons(await node.look())).toEqual(['DisruptionBudget']);

    await open('late');
    expect(await node.drain()).toMatchObject({ kind: 'done' });
    expect(await node.pods()).toEqual([]);
  });

  it('if drain.podSelector spares it, until drain.force names its budget', async () => {
    const node = await worker();
    await deployWith(bench.lab, single('spared', node.name, { minAvailable: 1 }), {});
    const podSelector = 'app!=spared';
    expect(reasons(await node.look({ podSelector }, { late: true }))).toEqual(['DisruptionBudget']);
    expect(await node.look({ podSelector, force: ['default/spared'] }, { late: true })).toEqual([]);
    expect(await node.pods()).toHaveLength(1);
  });
});

it('does not delete a pod with no controller even for drain.force', async () => {
  const node = await worker();
  const uid = await barePod(bench.lab, { name: 'pet', node: node.name, budget: { minAvailable: 1 } });
  expect(await node.drain({ force: ['default/pet'] }, { late: true })).toMatchObject({ kind: 'done' });
  expect(await uidOf(bench.lab, 'pet')).toBe(uid);
});

it('evicts a pod that names its node once, and leaves its successor', async () => {
  const node = await worker();
  await deployWith(bench.lab, single('named', node.name), { nodeName: node.name });
  const { length } = bench.tap.calls;
  await node.drain();
  await eventually('its successor', async () => (await node.pods()).length === 1);
  expect(await node.look()).toEqual([]);
  expect(bench.tap.calls.slice(length).filter(({ path }) => path.endsWith('/eviction'))).toHaveLength(1);
});

it("evicts Belay's own pod under emptyDirData: keep", async () => {
  const node = await worker();
  const volumes = [{ name: 'snapshots', emptyDir: {} }];
  await deployWith(bench.lab, single('belay', node.name), { volumes }, { 'app.kubernetes.io/name': 'belay' });
  expect(await node.drain({ emptyDirData: 'keep' })).toMatchObject({ kind: 'done' });
  expect(await node.pods()).toEqual([]);
});

it.each([{}, { enabled: false }])("waits for one of Belay's hooks to finish, with the drain %j", async (options) => {
  const node = await worker();
  const hooks = { afterNode: [{ name: 'unset-noout', image: 'ceph', env: [{ name: 'LAB_RUN_FOR', value: '1h' }] }] };
  const [hook] = request({ talos: TARGET.version, hooks }).hooks.afterNode;
  const job = hookJob({ cluster: 'lab', run: 'run-1' }, { hook, phase: 'afterNode', key: node.name, versions: {} }, 1);
  job.spec.template.spec.nodeSelector = { 'kubernetes.io/hostname': node.name };
  await applyForTest(bench.lab, job);
  const [{ metadata }] = await eventually('the hook', async () => (await node.pods()).length > 0 && node.pods());
  expect(reasons(await node.look(options))).toEqual(['HookOnNode']);
  expect(await uidOf(bench.lab, metadata.name)).toBe(metadata.uid);

  await bench.lab.kubectl('delete', 'job', job.metadata.name);
  expect(await node.drain(options)).toMatchObject({ kind: 'done' });
});

it('asks about a held pod once in 5 seconds however often it looks, and again as soon as the budget opens', async () => {
  const node = await worker();
  await deployWith(bench.lab, single('held', node.name, { minAvailable: 1 }), {});
  await node.look();
  const { length } = bench.tap.calls;
  const began = performance.now();
  await node.drain({}, { pollMs: 6_000 });
  for (let looks = 0; looks < 3; looks++) await node.look();
  const most = Math.ceil((performance.now() - began) / 5_000);
  const count = (path: RegExp) => bench.tap.calls.slice(length).filter((call) => path.test(call.path)).length;
  expect(count(/eviction$/)).toBeLessThanOrEqual(most);
  expect(count(/\/pods\?/)).toBeLessThanOrEqual(most);

  // With the retry's timer stopped, only the watch can tell of the budget.
  const { setTimeout } = globalThis;
  const stopped = (work, ms, ...args) => setTimeout(ms === 5_000 ? () => {} : work, ms, ...args);
  const timers = vi.spyOn(globalThis, 'setTimeout').mockImplementation(stopped);
  onTestFinished(() => timers.mockRestore());
  await node.look({ timeout: '1h' });
  await open('held');
  expect(await node.drain({ timeout: '1h' })).toMatchObject({ kind: 'done' });
});

describe('drain.force, for a pod under two budgets', () => {
  async function guardedTwice(name: string, node: string) {
    await deployWith(bench.lab, single(name, node, { minAvailable: 1 }), {});
    const [, budget] = workload({ name, budget: { minAvailable: 1 } });
    await applyForTest(bench.lab, { ...budget, metadata: { name: `${name}-too` } });
  }

  it('deletes it at the timeout if it names both', async () => {
    const node = await worker();
    await guardedTwice('both', node.name);
    const force = ['default/both', 'default/both-too'];
    expect(await node.drain({ force }, ONCE)).toMatchObject({ kind: 'waiting' });
    expect(await node.drain({ force }, { late: true })).toMatchObject({ kind: 'done' });
  });

  it('still waits for the one that it does not name', async () => {
    const node = await worker();
    await guardedTwice('one', node.name);
    const force = ['default/one'];
    expect(reasons(await node.look({ force }, { late: true }))).toEqual(['OverlappingBudgets']);
    await open('one-too');
    expect(await node.drain({ force }, { late: true })).toMatchObject({ kind: 'done' });
  });

  it('does not delete it on a disruption that an eviction has just spent', async () => {
    const node = await worker();
    await deployWith(bench.lab, single('forced', node.name, { minAvailable: 1 }), {});
    await deployWith(bench.lab, single('beside', node.name, false), {});
    const [, budget] = workload({ name: 'shared', budget: { minAvailable: 1 } });
    const selector = { matchExpressions: [{ key: 'app', operator: 'In', values: ['forced', 'beside'] }] };
    await applyForTest(bench.lab, { ...budget, spec: { ...budget.spec, selector } });
    await expect.poll(async () => (await bench.lab.get('pdb', 'shared')).status.disruptionsAllowed).toBe(1);

    await node.look({ force: ['default/forced'] }, { late: true });
    const { items } = await bench.lab.get('pods', '--selector=app=forced');
    expect(items.map(({ spec, metadata }) => [spec.nodeName, metadata.deletionTimestamp])).toEqual([
      [node.name, undefined],
    ]);
  });
});

describe('a refusal by admission is a wait that names its author', () => {
  const rule = (operation: string, resource: string) => ({
    operations: [operation],
    apiGroups: [''],
    apiVersions: ['v1'],
    resources: [resource],
  });
  const refusedWith = (author: string, ...args: string[]) =>
    eventually('admission to take effect', () =>
      bench.lab.kubectl(...args, '--dry-run=server', '--request-timeout=5s').then(
        () => false,
        ({ message }) => message.includes(author),
      ),
    );

  /** A webhook that denies whatever it is asked with this code, until the returned function is called. */
  async function denying(code: number, rules: object[]) {
    let allowed = false;
    const { crt, key } = await bench.lab.issueServerCertificate(['127.0.0.1']);
    const answer = async (incoming, outgoing) => {
      const { request, ...review } = await json(incoming);
      const response = { uid: request.uid, allowed, status: { code, message: 'migrating' } };
      outgoing.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify({ ...review, response }));
    };
    const server = createServer({ cert: crt, key }, (incoming, outgoing) => void answer(incoming, outgoing));
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => server.close().closeAllConnections());
    const caBundle = parse(await readFile(bench.lab.kubeconfig, 'utf8')).clusters[0].cluster[
      'certificate-authority-data'
    ];
    const clientConfig = { url: `https://127.0.0.1:${server.address().port}`, caBundle };
    const name = `code-${code}.example.com`;
    const webhooks = [{ name, admissionReviewVersions: ['v1'], sideEffects: 'None', clientConfig, rules }];
    await applyForTest(bench.lab, {
      apiVersion: ADMISSION,
      kind: 'ValidatingWebhookConfiguration',
      metadata: { name },
      webhooks,
    });
    return () => (allowed = true);
  }

  it.each([400, 403, 404])('when a webhook denies an eviction with %i, whatever drain.force says', async (code) => {
    const node = await worker();
    const name = `db-${code}`;
    await deployWith(bench.lab, single(name, node.name, { minAvailable: 0 }), {});
    const allow = await denying(code, [rule('CREATE', 'pods/eviction'), rule('CREATE', 'configmaps')]);
    await refusedWith(`code-${code}`, 'create', 'configmap', 'probe');
    expect(await node.drain({ force: [`default/${name}`] }, { ...ONCE, late: true })).toMatchObject({
      kind: 'waiting',
      findings: [{ reason: 'EvictionRefused', message: expect.stringMatching(/"code-\d+.example.com".*migrating/) }],
    });

    allow();
    expect(await node.drain()).toMatchObject({ kind: 'done' });
  });

  it('when a policy denies the cordon', async () => {
    const node = await worker();
    const metadata = { name: 'no-cordons' };
    const validations = [{ expression: '!has(object.spec.unschedulable)' }];
    const policy = { matchConstraints: { resourceRules: [rule('UPDATE', 'nodes')] }, validations };
    const binding = { policyName: metadata.name, validationActions: ['Deny'] };
    await applyForTest(
      bench.lab,
      { apiVersion: ADMISSION, kind: 'ValidatingAdmissionPolicy', metadata, spec: policy },
      { apiVersion: ADMISSION, kind: 'ValidatingAdmissionPolicyBinding', metadata, spec: binding },
    );
    await refusedWith('no-cordons', 'patch', 'node', node.name, '--patch={"spec":{"unschedulable":true}}');
    expect(await node.drain({}, ONCE)).toMatchObject({
      kind: 'waiting',
      findings: [{ reason: 'NodeChangeRefused', message: expect.stringContaining("'no-cordons'") }],
    });

    await bench.lab.kubectl('delete', 'validatingadmissionpolicybinding', 'no-cordons');
    expect(await node.drain()).toMatchObject({ kind: 'done' });
  });
});

it('does not evict the last pod of a webhook on Nodes while it has nowhere to go', async () => {
  const node = await worker();
  await deployWith(bench.lab, single('gate', node.name), {});
  await nodeWebhook(bench.lab, 'gate', node.name);
  expect(reasons(await node.look())).toEqual(['WebhookDeadlock']);

  await barePod(bench.lab, { name: 'second-gate', app: 'gate', node: 'cp-1' });
  expect(await node.drain()).toMatchObject({ kind: 'done' });
});
