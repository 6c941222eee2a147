import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { startEnvironment, type TestEnvironment } from '../../support/environment.js';
import { nodes } from '../../support/lab.js';
import { startReceiver } from '../../support/receiver.js';
import { scratchDirectory, scratchFile } from '../../support/scratch.js';
import { addTemporaryWorker } from '../../support/temporary-worker.js';

let testEnv: TestEnvironment;
beforeAll(async () => {
  testEnv = await startEnvironment({ talos: 'v1.13.8', kubernetes: 'v1.32.4', nodes: nodes(1) }, { tapped: true });
});
afterAll(() => testEnv.close());

async function notifiedReceiver() {
  const receiver = await startReceiver();
  await testEnv.replaceWorker({ BELAY_NOTIFY_WEBHOOK: receiver.url });
  return receiver;
}

it('refuses a health check in a namespace that does not exist', async () => {
  const healthChecks = [{ apiVersion: 'apps/v1', kind: 'Deployment', namespace: 'kube-sytsem', expr: 'false' }];
  const request = { talos: 'v1.13.9', healthChecks };
  const planned = await testEnv.belay('plan', '-f', scratchFile(JSON.stringify(request)));
  expect(planned).toMatchObject({ code: 2, stdout: expect.stringContaining('no namespace kube-sytsem') });
  expect(await testEnv.upgrade(request)).toMatch(/^failed: .*no namespace kube-sytsem/);
  expect(testEnv.tally()['cp-1']).toEqual([0, 0]);

  const elsewhere = JSON.stringify(request).replace('kube-sytsem', 'default');
  expect(await testEnv.belay('plan', '-f', scratchFile(elsewhere))).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('passes only because there is no Deployment in default'),
  });
});

const failing = (name: string) => ({
  name,
  image: 'registry.example/ceph:1',
  env: [
    { name: 'LAB_EXIT_CODE', value: '3' },
    { name: 'LAB_LOG', value: 'printed' },
  ],
});

it("tells history and receivers a failed hook's exit code, and nothing that it printed", async () => {
  const receiver = await notifiedReceiver();
  const request = await addTemporaryWorker(testEnv, 'talkative');
  await testEnv.start(request({ hooks: { beforeRun: [failing('talk')] } }));
  const { message, commands } = await testEnv.blocked();
  await expect.poll(() => receiver.requests.at(-1)?.body.causes[0]?.reason).toBe('HookFailed');

  expect(message).toBe('The beforeRun hook talk failed with exit code 3.');
  expect(await testEnv.lab.kubectl(...commands[0].words.slice(1))).toContain('printed');
  const { events } = await testEnv.handle().fetchHistory();
  const results = events.flatMap((event) => event.activityTaskCompletedEventAttributes?.result?.payloads ?? []);
  const verdicts = results.map(({ data }) => Buffer.from(data).toString()).filter((text) => /HookFailed/.test(text));
  expect(verdicts).toHaveLength(1);
  expect(verdicts[0] + JSON.stringify(receiver.requests)).not.toContain('printed');
}, 120_000);

it('blocks on an after hook that fails, and says that it is undone once it is skipped', async () => {
  const receiver = await notifiedReceiver();
  const request = await addTemporaryWorker(testEnv, 'noout');
  await testEnv.start(request({ hooks: { afterRun: [failing('unset-noout')] } }));
  expect(await testEnv.blocked()).toMatchObject({ reason: 'HookFailed' });

  await testEnv.signal('skip');
  const undone = expect.objectContaining({ message: expect.stringContaining('unset-noout did not succeed') });
  expect(await testEnv.finished()).toMatchObject({ outcome: 'partial', exceptions: expect.arrayContaining([undone]) });
  expect(receiver.requests.at(-1).body).toMatchObject({ event: 'finished', causes: expect.arrayContaining([undone]) });
  expect(await testEnv.traces()).toEqual([]);
}, 120_000);

it('runs an after hook again in the form that a second request has mended', async () => {
  const request = await addTemporaryWorker(testEnv, 'mended');
  await testEnv.start(request({ hooks: { afterNode: [failing('unset')] } }));
  await testEnv.blocked();
  await testEnv.signal('request', { hooks: { afterNode: [{ ...failing('unset'), env: [] }] } });
  await testEnv.until('amended', ({ generation }) => generation === 2);
  await testEnv.signal('retry');
  expect((await testEnv.finished()).exceptions).toMatchObject([{ reason: 'NotSelected' }]);
}, 120_000);

it('checks for removed APIs before each hop, and saves etcd before each stage', async () => {
  const state = scratchDirectory();
  await testEnv.replaceWorker({ XDG_STATE_HOME: state });
  const apiServer = async () => (await testEnv.lab.get('pod', 'kube-apiserver-cp-1', '-n', 'kube-system')).spec;
  const hideApis = () => testEnv.tap.intercept({ path: /^\/apis\/.*\?limit=1$/, before: () => ({ status: 503 }) });
  let restore = hideApis();
  const planned = await testEnv.belay('plan', '--kubernetes=v1.34.3');
  expect(planned).toMatchObject({ code: 2, stdout: expect.stringContaining('Could not check removed APIs') });

  await testEnv.start({ talos: 'v1.13.9', kubernetes: 'v1.34.3' });
  expect(await testEnv.blocked()).toMatchObject({ reason: 'NotChecked' });
  expect(testEnv.tally()['cp-1']).toEqual([0, 0]);

  // The first hop ends by taking its mark off the control plane.
  testEnv.tap.intercept({ body: /talos-belay\/hop":null/, times: 1, before: () => void (restore = hideApis()) });
  restore();
  await testEnv.until('past the first hop', ({ nodes }) => nodes[0].kubelet.startsWith('v1.33'));
  await testEnv.waitingOn('NotChecked');
  expect((await apiServer()).containers[0].image).toMatch(/:v1\.33\./);

  restore();
  expect(await testEnv.outcome()).toBe('upgraded');
  expect(readdirSync(join(state, 'belay/snapshots/lab'))).toHaveLength(3);
}, 400_000);

// It goes last, since the referee records the loss.
it('stops at the first node that a repository of unknown contents has cost its extensions', async () => {
  for (const name of ['iscsi-1', 'iscsi-2']) await testEnv.lab.addNode(name, { schematic: 'a'.repeat(64) });
  await testEnv.start({ talos: { version: 'v1.13.9', image: 'registry.example/bare/os' } });

  expect(await testEnv.blocked()).toMatchObject({
    reason: 'Regressed',
    message: expect.stringContaining('iscsi-1 came back without the extensions iscsi-tools'),
  });
  expect(testEnv.tally()).toMatchObject({ 'iscsi-1': [1, 1], 'iscsi-2': [0, 0] });

  // Once it is mended by hand, its config must not come to name the installer that broke it.
  await testEnv.signal('pause');
  const mended = `factory.talos.dev/metal-installer/${'a'.repeat(64)}:v1.13.9`;
  await testEnv.lab.talosctl('iscsi-1', 'upgrade', '--image', mended, '--wait=false');
  const { warnings } = await testEnv.until('paused', ({ state }) => state === 'paused');
  expect(warnings).toContainEqual(expect.objectContaining({ reason: 'InstallImageBehind', node: 'iscsi-1' }));
  expect(await testEnv.lab.machineConfig('iscsi-1')).not.toContain('bare/os');
}, 120_000);
