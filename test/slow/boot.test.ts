import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { addGuest } from '../support/guest.js';
import { nodes } from '../support/lab.js';
import { type Site, startSite } from '../support/site.js';

const APIS = [
  { api: 'legacy', talos: 'v1.12.6' },
  { api: 'lifecycle', talos: 'v1.13.8' },
];
const IMPATIENT = { nodes: { timeout: '3s' } };

let site: Site;
beforeAll(async () => {
  site = await startSite({
    talos: 'v1.13.9',
    nodes: nodes(1),
    missingImages: ['ghcr.io/siderolabs/installer:v1.13.99'],
  });
});
afterAll(() => site?.close());

describe.each(APIS)('on the $api API', ({ api, talos }) => {
  it('blocks on a rollback, touches no other node, and installs again only on retry (B1)', async () => {
    const request = await addGuest(site, `a-${api}`, { talos, fault: 'rollback' });
    await addGuest(site, `b-${api}`, { talos });
    await site.start(request());
    expect(await site.blocked()).toMatchObject({
      reason: 'RolledBack',
      message: `a-${api} came back on ${talos}, not v1.13.9: Talos rolled it back.`,
    });

    await site.signal('abort');
    await site.finished();
    await site.start(request());
    expect(await site.blocked()).toMatchObject({ reason: 'RolledBack' });
    expect(site.tally()).toMatchObject({ [`a-${api}`]: [1, 1], [`b-${api}`]: [0, 0] });

    await site.signal('retry');
    expect(await site.outcome()).toBe('upgraded');
    expect(site.tally()).toMatchObject({ [`a-${api}`]: [2, 2], [`b-${api}`]: [1, 1] });
    expect(await site.traces()).toEqual([]);
  });

  it('lets the node decide when the reply to an install is lost (B3)', async () => {
    const request = await addGuest(site, `lost-${api}`, { talos });
    site.lab.intercept({ method: 'Upgrade', times: 1, after: () => 'drop' });
    expect(await site.upgrade(request())).toBe('upgraded');
    expect(site.tally()[`lost-${api}`]).toEqual([1, 1]);
  });
});

it('does not count a node that never becomes ready, and names what is unmet (B2)', async () => {
  const request = await addGuest(site, 'unready', { talos: 'v1.13.8', fault: 'never-ready' });
  await site.start(request(IMPATIENT));
  expect(await site.blocked()).toMatchObject({
    reason: 'NotReady',
    message: expect.stringMatching(/v1.13.9 but not ready: \w+:/),
  });

  await site.signal('skip', { node: 'unready' });
  const { outcome, warnings } = await site.finished();
  expect(outcome).toBe('partial');
  expect(warnings).toContainEqual(expect.objectContaining({ reason: 'LeftInCluster', node: 'unready' }));
});

it('blocks on a node that does not come back, and goes on by itself when it does (B4)', async () => {
  const request = await addGuest(site, 'away', { talos: 'v1.13.8', fault: 'never-returns' });
  await site.start(request(IMPATIENT));
  expect(await site.blocked()).toMatchObject({ reason: 'NeverCameBack', node: 'away' });

  await site.lab.startNode('away');
  expect(await site.outcome()).toBe('upgraded');
  expect(site.tally().away).toEqual([1, 1]);
});

it('says that a node that hangs in shutdown never went down (B5)', async () => {
  const request = await addGuest(site, 'hung', { talos: 'v1.13.8', fault: 'hangs-in-shutdown' });
  await site.start(request(IMPATIENT));
  expect(await site.blocked()).toMatchObject({
    reason: 'NeverWentDown',
    message: expect.stringContaining('never went down'),
  });
  expect(site.lab.countCalls({ method: 'Reboot', node: 'hung' })).toBe(1);
});

it('shows a failed installer, does not reboot, uncordons and blocks (B6)', async () => {
  const request = await addGuest(site, 'failing', { talos: 'v1.13.8', fault: 'install-fails' });
  await site.start(request());
  expect(await site.blocked()).toMatchObject({
    reason: 'InstallFailed',
    message: expect.stringMatching(/code 1:\n.*\w/),
  });
  expect(site.tally().failing).toEqual([1, 0]);
  expect(await site.lab.cordoned()).toEqual([]);

  await site.signal('retry');
  expect(await site.outcome()).toBe('upgraded');
  expect(await site.traces()).toEqual([]);
});

it('blocks when nothing shows whether an install happened, and on retry reboots before it installs', async () => {
  const request = await addGuest(site, 'doubt', { talos: 'v1.13.8' });
  site.lab.intercept({ method: 'LifecycleService/Upgrade', times: 1, before: () => 'drop' });
  // A log that has been rotated past the claim is as good as an empty one.
  onTestFinished(site.lab.intercept({ method: 'Logs', before: () => ({ code: 0, message: '' }) }));
  await site.start(request());
  expect(await site.blocked()).toMatchObject({ reason: 'InstallOutcomeUnknown' });
  expect(site.tally().doubt).toEqual([0, 0]);

  await site.signal('retry');
  expect(await site.outcome()).toBe('upgraded');
  expect(site.tally().doubt).toEqual([1, 2]);
});

it('takes the extra boot of a staged upgrade for what it is', async () => {
  const request = await addGuest(site, 'staged', { talos: 'v1.12.6' });
  expect(await site.upgrade(request({ talos: { version: 'v1.13.9', stage: true } }))).toBe('upgraded');
  expect(site.lab.node('staged')).toMatchObject({ talos: 'v1.13.9', installs: 1 });
});

it('rolls a node for a new schematic alone, and brings its install image in step', async () => {
  const schematic = 'b'.repeat(64);
  const request = await addGuest(site, 'gpu', { schematic: 'a'.repeat(64), secureBoot: true });
  expect(await site.upgrade(request({ talos: { version: 'v1.13.9', schematic } }))).toBe('partial');

  const image = `factory.talos.dev/metal-installer-secureboot/${schematic}:v1.13.9`;
  expect(site.lab.node('gpu')).toMatchObject({ image, installs: 1 });
  expect(await site.lab.machineConfig('gpu')).toContain(`image: ${image}`);
});

it('finds a missing tag by pulling on the node, before any cordon (I4, I5)', async () => {
  const request = await addGuest(site, 'typo');
  const { length } = site.lab.report().timeline;
  await site.start(request({ talos: { version: 'v1.13.99', image: 'ghcr.io/siderolabs/installer' } }));
  expect(await site.blocked()).toMatchObject({ reason: 'ImageUnavailable', node: 'typo' });

  const events = site.lab.report().timeline.slice(length);
  expect(events).toContainEqual(expect.objectContaining({ node: 'typo', event: 'pull-failed' }));
  expect(events.filter(({ event }) => event === 'cordoned')).toEqual([]);
});

it('blocks on a node that comes back under another name, and never upgrades it twice (C7)', async () => {
  const request = await addGuest(site, 'before', { talos: 'v1.13.8' });
  site.lab.renameAtNextBoot('before', 'after');
  await site.start(request());
  expect(await site.blocked()).toMatchObject({ reason: 'NodeRenamed', remedy: 'kubectl delete node before' });

  await site.lab.kubectl('delete', 'node', 'before');
  expect((await site.finished()).nodes).toContainEqual(expect.objectContaining({ name: 'before', step: 'removed' }));
  expect(site.lab.node('before')).toMatchObject({ talos: 'v1.13.9', installs: 1 });
});
