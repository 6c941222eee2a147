import { copyFile, readFile, writeFile } from 'node:fs/promises';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { parse, stringify } from 'yaml';
import { addGuest } from '../support/guest.js';
import { eventually, nodes } from '../support/lab.js';
import { type Site, startSite } from '../support/site.js';

const BEHIND = { talos: 'v1.13.8' };

let site: Site;
beforeAll(async () => {
  site = await startSite({ talos: 'v1.13.9', nodes: nodes(1) }, { tapped: true });
});
afterAll(() => site?.close());

/** Starts a run that has the lock and has touched nothing. */
async function startPaused(request: object) {
  await site.temporal.client.workflow.signalWithStart('cluster-upgrade', {
    workflowId: 'cluster-upgrade-lab',
    taskQueue: 'cluster-upgrade',
    args: [request],
    signal: 'pause',
  });
  await eventually('the lock', async () => (await site.traces()).includes('lock'));
}

async function replaceTalosconfig(change: (path: string) => Promise<void>) {
  const original = await readFile(site.lab.talosconfig);
  const restore = () => writeFile(site.lab.talosconfig, original);
  onTestFinished(restore);
  await change(site.lab.talosconfig);
  return restore;
}

it('keeps a second name for the same cluster out until the first run is over', async () => {
  const request = await addGuest(site, 'shared', BEHIND);
  await replaceTalosconfig(async (path) => {
    const config = parse(await readFile(path, 'utf8'));
    await writeFile(
      path,
      stringify({ ...config, contexts: { ...config.contexts, alias: { ...config.contexts.lab } } }),
    );
  });
  await startPaused(request());
  const alias = await site.temporal.client.workflow.start('cluster-upgrade', {
    workflowId: 'cluster-upgrade-alias',
    taskQueue: 'cluster-upgrade',
    args: [request()],
  });
  await expect
    .poll(() => alias.query('progress'))
    .toMatchObject({
      state: 'blocked',
      waitingOn: [{ reason: 'Locked', message: expect.stringContaining('cluster-upgrade-lab') }],
    });

  await site.signal('resume');
  expect(await site.outcome()).toBe('upgraded');
  expect(await alias.result()).toMatchObject({ outcome: 'up-to-date' });
  expect(site.tally().shared).toEqual([1, 1]);
});

it('fails a run that has lost its lock, without touching a node', async () => {
  const request = await addGuest(site, 'spared', BEHIND);
  await startPaused(request());
  expect((await site.belay('unlock', 'lab', '--yes')).output).toContain('cluster-upgrade-lab');
  await site.signal('resume');

  expect(await site.outcome()).toMatch(/^failed: This run has lost the lock/);
  expect(site.tally().spared).toEqual([0, 0]);
  expect(await site.traces()).toEqual([]);
});

it('waits for an active tuppr upgrade, and says so', async () => {
  const request = await addGuest(site, 'patient', BEHIND);
  const group = 'tuppr.home-operations.com';
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  await site.lab.apply({
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `talosupgrades.${group}` },
    spec: {
      group,
      scope: 'Cluster',
      names: { kind: 'TalosUpgrade', plural: 'talosupgrades' },
      versions: [{ name: 'v1alpha1', served: true, storage: true, schema }],
    },
  });
  const tuppr = (phase: string) =>
    site.lab.apply({
      apiVersion: `${group}/v1alpha1`,
      kind: 'TalosUpgrade',
      metadata: { name: 'all' },
      status: { phase },
    });
  await eventually('the resource', () => tuppr('Upgrading').then(() => true));
  await site.start(request());
  expect(await site.waitingOn('TupprActive')).toMatchObject({ state: 'waiting' });
  expect(await site.traces()).toEqual([]);

  await tuppr('Completed');
  expect(await site.outcome()).toBe('upgraded');
});

it('retries an uncordon that fails, and counts the node only once it is confirmed (C2)', async () => {
  const request = await addGuest(site, 'stubborn', BEHIND);
  const mend = site.tap.intercept({ method: 'PATCH', body: /"unschedulable":null/, before: () => ({ status: 503 }) });
  await site.start(request());
  expect((await site.waitingOn('KubernetesError')).stages).toMatchObject([{ done: 0 }]);

  mend();
  expect(await site.outcome()).toBe('upgraded');
  expect(await site.traces()).toEqual([]);
});

it('asks for a person when Kubernetes forbids the cordon', async () => {
  const request = await addGuest(site, 'forbidden', BEHIND);
  site.tap.intercept({ method: 'PATCH', path: /nodes\/forbidden/, times: 1, before: () => ({ status: 403 }) });
  await site.start(request());
  expect(await site.blocked()).toMatchObject({ reason: 'Forbidden', node: 'forbidden' });

  await site.signal('retry');
  expect(await site.outcome()).toBe('upgraded');
});

it('reads a replaced talosconfig again, and reports an expired one as that (C6)', async () => {
  const request = await addGuest(site, 'renewed', BEHIND);
  await site.lab.deploy({ node: 'renewed', replicas: 1, budget: { minAvailable: 1 } });
  await site.start(request());
  await site.waitingOn('DisruptionBudget');

  const expired = await site.lab.issueTalosconfig({ expires: new Date(Date.now() - 1_000) });
  await replaceTalosconfig((path) => copyFile(expired, path));
  expect(await site.blocked()).toMatchObject({ reason: 'CredentialsExpired' });

  await site.lab.kubectl('delete', 'deployment,pdb', 'web');
  await copyFile(await site.lab.issueTalosconfig(), site.lab.talosconfig);
  expect(await site.outcome()).toBe('upgraded');
});
