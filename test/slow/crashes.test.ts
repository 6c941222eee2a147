import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { addGuest } from '../support/guest.js';
import { nodes } from '../support/lab.js';
import { type Site, startSite } from '../support/site.js';

let site: Site;
beforeAll(async () => {
  site = await startSite({ talos: 'v1.13.9', nodes: nodes(1), timing: { install: '1s' } }, { tapped: true });
});
afterAll(() => site?.close());

/** Starts an upgrade of one new worker, and returns when its installer is running. */
async function midInstall(name: string, talos: string) {
  const request = await addGuest(site, name, { talos });
  await site.start(request());
  await site.lab.waitForEvent({ node: name, event: 'install-started' });
  return request;
}

async function expectUpgradedOnce(name: string) {
  expect(await site.outcome()).toBe('upgraded');
  expect(site.lab.node(name)).toMatchObject({ talos: 'v1.13.9', installs: 1, boots: 1 });
  expect(await site.traces()).toEqual([]);
}

describe.each([
  { api: 'legacy', talos: 'v1.12.6' },
  { api: 'lifecycle', talos: 'v1.13.8' },
])('in the middle of an install on the $api API', { timeout: 180_000 }, ({ api, talos }) => {
  it('the worker and Temporal vanish together', async () => {
    await midInstall(`host-${api}`, talos);
    await Promise.all([site.temporal.kill(), ...site.workers.map((worker) => worker.stop('SIGKILL'))]);
    await site.temporal.restart();
    await site.addWorker();
    await expectUpgradedOnce(`host-${api}`);
  });

  it('the run is terminated, and one that does not select the node adopts it', async () => {
    const request = await midInstall(`orphan-${api}`, talos);
    await site.terminate();
    await site.start(request({ nodes: { selector: 'node-role.kubernetes.io/control-plane' } }));
    await expectUpgradedOnce(`orphan-${api}`);
  });

  it('a frozen worker that was about to send it wakes up late, and does no harm', async () => {
    const request = await addGuest(site, `cold-${api}`, { talos });
    const frozen = site.workers.at(-1);
    const freeze = async () => {
      frozen.signal('SIGSTOP');
      await site.addWorker();
      await site.signal('pause');
    };
    // The pause keeps the run open and the lock ours, so that nothing but the attempt's age can stop it.
    await addGuest(site, `later-${api}`, { talos });
    site.tap.intercept({ method: 'PATCH', body: /sent/, times: 1, after: freeze });
    await site.start(request());
    await site.until('paused', ({ state }) => state === 'paused');

    frozen.signal('SIGCONT');
    expect((await frozen.stop('SIGTERM')).code).toBe(0);
    await site.signal('resume');
    await expectUpgradedOnce(`cold-${api}`);
  });
});

describe('in the middle of an install', { timeout: 180_000 }, () => {
  it('Temporal restarts', async () => {
    await midInstall('restart', 'v1.13.8');
    await site.temporal.restart();
    await expectUpgradedOnce('restart');
  });

  it('the worker is told to shut down, and does so cleanly', async () => {
    await midInstall('term', 'v1.13.8');
    expect((await site.workers.at(-1).stop('SIGTERM')).code).toBe(0);
    await site.addWorker();
    await expectUpgradedOnce('term');
  });

  it("Temporal's database is lost, and a run on the new one goes on after belay unlock", async () => {
    const request = await midInstall('amnesia', 'v1.13.8');
    await Promise.all(site.workers.map((worker) => worker.stop('SIGKILL')));
    await site.temporal.restart({ loseDatabase: true });
    await site.addWorker();
    await site.start(request());
    expect(await site.blocked()).toMatchObject({ reason: 'Locked' });

    expect((await site.belay('unlock', 'lab', '--yes')).code).toBe(0);
    await expectUpgradedOnce('amnesia');
  });
});

it('a frozen worker that was about to cordon wakes up after the node is done, and leaves it be', {
  timeout: 180_000,
}, async () => {
  const request = await addGuest(site, 'first', { talos: 'v1.13.8' });
  await addGuest(site, 'second', { talos: 'v1.13.8' });
  const frozen = site.workers.at(-1);
  let reads = 0;
  const freezeAtDrain = async () => {
    // The first read of the Node prepares it. The second is the drain's.
    if (++reads !== 2) return;
    frozen.signal('SIGSTOP');
    await site.addWorker();
  };
  site.tap.intercept({ method: 'GET', path: /nodes\/first$/, times: 2, before: freezeAtDrain });
  site.lab.intercept({ method: 'Reboot', node: 'first', times: 1, before: () => site.signal('pause') });
  await site.start(request());
  await site.until('paused', ({ state }) => state === 'paused');

  frozen.signal('SIGCONT');
  await frozen.stop('SIGTERM');
  expect(await site.traces()).toEqual(['lock']);
});
