import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { startEnvironment, type TestEnvironment } from '../../support/environment.js';
import { nodes } from '../../support/lab.js';
import { addTemporaryWorker } from '../../support/temporary-worker.js';

const APIS = [
  { api: 'legacy', talos: 'v1.12.6' },
  { api: 'lifecycle', talos: 'v1.13.8' },
];
const IMPATIENT = { nodes: { timeout: '3s' } };

let testEnv: TestEnvironment;
beforeAll(async () => {
  testEnv = await startEnvironment({
    talos: 'v1.13.9',
    nodes: nodes(1),
    missingImages: ['ghcr.io/siderolabs/installer:v1.13.99'],
  });
});
afterAll(() => testEnv?.close());

describe.each(APIS)('on the $api API', ({ api, talos }) => {
  it('blocks on a rollback, touches no other node, and installs again only on retry', async () => {
    const request = await addTemporaryWorker(testEnv, `a-${api}`, { talos, fault: 'rollback' });
    await addTemporaryWorker(testEnv, `b-${api}`, { talos });
    await testEnv.start(request());
    expect(await testEnv.blocked()).toMatchObject({
      reason: 'RolledBack',
      message: `a-${api} came back on ${talos}, not v1.13.9: Talos rolled it back.`,
    });

    await testEnv.signal('abort');
    await testEnv.finished();
    await testEnv.start(request());
    expect(await testEnv.blocked()).toMatchObject({ reason: 'RolledBack' });
    expect(testEnv.tally()).toMatchObject({ [`a-${api}`]: [1, 1], [`b-${api}`]: [0, 0] });

    await testEnv.signal('retry');
    expect(await testEnv.outcome()).toBe('upgraded');
    expect(testEnv.tally()).toMatchObject({ [`a-${api}`]: [2, 2], [`b-${api}`]: [1, 1] });
    expect(await testEnv.traces()).toEqual([]);
  });

  it('lets the node decide when the reply to an install is lost', async () => {
    const request = await addTemporaryWorker(testEnv, `lost-${api}`, { talos });
    testEnv.lab.intercept({ method: 'Upgrade', times: 1, after: () => 'drop' });
    expect(await testEnv.upgrade(request())).toBe('upgraded');
    expect(testEnv.tally()[`lost-${api}`]).toEqual([1, 1]);
  });
});

it('does not count a node that never becomes ready, and names what is unmet', async () => {
  const request = await addTemporaryWorker(testEnv, 'unready', { talos: 'v1.13.8', fault: 'never-ready' });
  await testEnv.start(request(IMPATIENT));
  expect(await testEnv.blocked()).toMatchObject({
    reason: 'NotReady',
    message: expect.stringMatching(/v1.13.9 but not ready: \w+:/),
  });

  await testEnv.signal('skip', { node: 'unready' });
  const { outcome, warnings } = await testEnv.finished();
  expect(outcome).toBe('partial');
  expect(warnings).toContainEqual(expect.objectContaining({ reason: 'LeftInCluster', node: 'unready' }));
});

it('blocks on a node that does not come back, and goes on by itself when it does', async () => {
  const request = await addTemporaryWorker(testEnv, 'away', { talos: 'v1.13.8', fault: 'never-returns' });
  await testEnv.start(request(IMPATIENT));
  expect(await testEnv.blocked()).toMatchObject({ reason: 'NeverCameBack', node: 'away' });

  await testEnv.lab.startNode('away');
  expect(await testEnv.outcome()).toBe('upgraded');
  expect(testEnv.tally().away).toEqual([1, 1]);
});

it('says that a node that hangs in shutdown never went down', async () => {
  const request = await addTemporaryWorker(testEnv, 'hung', { talos: 'v1.13.8', fault: 'hangs-in-shutdown' });
  await testEnv.start(request(IMPATIENT));
  expect(await testEnv.blocked()).toMatchObject({
    reason: 'NeverWentDown',
    message: expect.stringContaining('never went down'),
  });
  expect(testEnv.lab.countCalls({ method: 'Reboot', node: 'hung' })).toBe(1);
});

it('shows a failed installer, does not reboot, uncordons and blocks', async () => {
  const request = await addTemporaryWorker(testEnv, 'failing', { talos: 'v1.13.8', fault: 'install-fails' });
  await testEnv.start(request());
  expect(await testEnv.blocked()).toMatchObject({
    reason: 'InstallFailed',
    message: expect.stringMatching(/code 1:\n.*\w/),
  });
  expect(testEnv.tally().failing).toEqual([1, 0]);
  expect(await testEnv.lab.cordoned()).toEqual([]);

  await testEnv.signal('retry');
  expect(await testEnv.outcome()).toBe('upgraded');
  expect(await testEnv.traces()).toEqual([]);
});

it('blocks when nothing shows whether an install happened, and on retry reboots before it installs', async () => {
  const request = await addTemporaryWorker(testEnv, 'doubt', { talos: 'v1.13.8' });
  testEnv.lab.intercept({ method: 'LifecycleService/Upgrade', times: 1, before: () => 'drop' });
  // A log that has been rotated past the claim is as good as an empty one.
  onTestFinished(testEnv.lab.intercept({ method: 'Logs', before: () => ({ code: 0, message: '' }) }));
  await testEnv.start(request());
  expect(await testEnv.blocked()).toMatchObject({ reason: 'InstallOutcomeUnknown' });
  expect(testEnv.tally().doubt).toEqual([0, 0]);

  await testEnv.signal('retry');
  expect(await testEnv.outcome()).toBe('upgraded');
  expect(testEnv.tally().doubt).toEqual([1, 2]);
});

it('takes the extra boot of a staged upgrade for what it is', async () => {
  const request = await addTemporaryWorker(testEnv, 'staged', { talos: 'v1.12.6' });
  expect(await testEnv.upgrade(request({ talos: { version: 'v1.13.9', stage: true } }))).toBe('upgraded');
  expect(testEnv.lab.node('staged')).toMatchObject({ talos: 'v1.13.9', installs: 1 });
});

it('rolls a node for a new schematic alone, and brings its install image in step', async () => {
  const schematic = 'b'.repeat(64);
  const request = await addTemporaryWorker(testEnv, 'gpu', { schematic: 'a'.repeat(64), secureBoot: true });
  expect(await testEnv.upgrade(request({ talos: { version: 'v1.13.9', schematic } }))).toBe('partial');

  const image = `factory.talos.dev/metal-installer-secureboot/${schematic}:v1.13.9`;
  expect(testEnv.lab.node('gpu')).toMatchObject({ image, installs: 1 });
  expect(await testEnv.lab.machineConfig('gpu')).toContain(`image: ${image}`);
});

it('finds a missing tag by pulling on the node, before any cordon', async () => {
  const request = await addTemporaryWorker(testEnv, 'typo');
  const { length } = testEnv.lab.report().timeline;
  await testEnv.start(request({ talos: { version: 'v1.13.99', image: 'ghcr.io/siderolabs/installer' } }));
  expect(await testEnv.blocked()).toMatchObject({ reason: 'ImageUnavailable', node: 'typo' });

  const events = testEnv.lab.report().timeline.slice(length);
  expect(events).toContainEqual(expect.objectContaining({ node: 'typo', event: 'pull-failed' }));
  expect(events.filter(({ event }) => event === 'cordoned')).toEqual([]);
});

it('blocks on a node that comes back under another name, and never upgrades it twice', async () => {
  const request = await addTemporaryWorker(testEnv, 'before', { talos: 'v1.13.8' });
  testEnv.lab.renameAtNextBoot('before', 'after');
  await testEnv.start(request());
  expect(await testEnv.blocked()).toMatchObject({ reason: 'NodeRenamed', remedy: 'kubectl delete node before' });

  await testEnv.lab.kubectl('delete', 'node', 'before');
  expect((await testEnv.finished()).nodes).toContainEqual(expect.objectContaining({ name: 'before', step: 'removed' }));
  expect(testEnv.lab.node('before')).toMatchObject({ talos: 'v1.13.9', installs: 1 });
});
