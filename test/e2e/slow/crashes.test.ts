import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { startEnvironment, type TestEnvironment } from '../../support/environment.js';
import { nodes } from '../../support/lab.js';
import { addTemporaryWorker } from '../../support/temporary-worker.js';

let testEnv: TestEnvironment;
beforeAll(async () => {
  testEnv = await startEnvironment({ talos: 'v1.13.9', nodes: nodes(1), timing: { install: '1s' } }, { tapped: true });
});
afterAll(() => testEnv?.close());

/** Starts an upgrade of one new worker, and returns when its installer is running. */
async function midInstall(name: string, talos: string) {
  const request = await addTemporaryWorker(testEnv, name, { talos });
  await testEnv.start(request());
  await testEnv.lab.waitForEvent({ node: name, event: 'install-started' });
  return request;
}

async function expectUpgradedOnce(name: string) {
  expect(await testEnv.outcome()).toBe('upgraded');
  expect(testEnv.lab.node(name)).toMatchObject({ talos: 'v1.13.9', installs: 1, boots: 1 });
  expect(await testEnv.traces()).toEqual([]);
}

describe.each([
  { api: 'legacy', talos: 'v1.12.6' },
  { api: 'lifecycle', talos: 'v1.13.8' },
])('in the middle of an install on the $api API', { timeout: 180_000 }, ({ api, talos }) => {
  it('the worker and Temporal vanish together', async () => {
    await midInstall(`host-${api}`, talos);
    await Promise.all([testEnv.temporal.kill(), ...testEnv.workers.map((worker) => worker.stop('SIGKILL'))]);
    await testEnv.temporal.restart();
    await testEnv.addWorker();
    await expectUpgradedOnce(`host-${api}`);
  });

  it('the run is terminated, and one that does not select the node adopts it', async () => {
    const request = await midInstall(`orphan-${api}`, talos);
    await testEnv.terminate();
    await testEnv.start(request({ nodes: { selector: 'node-role.kubernetes.io/control-plane' } }));
    await expectUpgradedOnce(`orphan-${api}`);
  });

  it('a frozen worker that was about to send it wakes up late, and does no harm', async () => {
    const request = await addTemporaryWorker(testEnv, `cold-${api}`, { talos });
    const frozen = testEnv.workers.at(-1);
    const freeze = async () => {
      frozen.signal('SIGSTOP');
      await testEnv.addWorker();
      await testEnv.signal('pause');
    };
    // The pause keeps the run open and the lock ours, so that nothing but the attempt's age can stop it.
    await addTemporaryWorker(testEnv, `later-${api}`, { talos });
    testEnv.tap.intercept({ method: 'PATCH', body: /sent/, status: 200, times: 1, after: freeze });
    await testEnv.start(request());
    await testEnv.until('paused', ({ state }) => state === 'paused');

    frozen.signal('SIGCONT');
    expect((await frozen.stop('SIGTERM')).code).toBe(0);
    await testEnv.signal('resume');
    await expectUpgradedOnce(`cold-${api}`);
  });
});

describe('in the middle of an install', { timeout: 180_000 }, () => {
  it('Temporal restarts', async () => {
    await midInstall('restart', 'v1.13.8');
    await testEnv.temporal.restart();
    await expectUpgradedOnce('restart');
  });

  it('the worker is told to shut down, and does so cleanly', async () => {
    await midInstall('term', 'v1.13.8');
    expect((await testEnv.workers.at(-1).stop('SIGTERM')).code).toBe(0);
    await testEnv.addWorker();
    await expectUpgradedOnce('term');
  });

  it("Temporal's database is lost, and a run on the new one goes on after belay unlock", async () => {
    const request = await midInstall('amnesia', 'v1.13.8');
    await Promise.all(testEnv.workers.map((worker) => worker.stop('SIGKILL')));
    await testEnv.temporal.restart({ loseDatabase: true });
    await testEnv.addWorker();
    await testEnv.start(request());
    expect(await testEnv.blocked()).toMatchObject({ reason: 'Locked' });

    expect((await testEnv.belay('unlock', 'lab', '--yes')).code).toBe(0);
    await expectUpgradedOnce('amnesia');
  });
});

it('a frozen worker that was about to cordon wakes up after the node is done, and leaves it be', {
  timeout: 180_000,
}, async () => {
  const request = await addTemporaryWorker(testEnv, 'first', { talos: 'v1.13.8' });
  await addTemporaryWorker(testEnv, 'second', { talos: 'v1.13.8' });
  const frozen = testEnv.workers.at(-1);
  let reads = 0;
  const freezeAtDrain = async () => {
    // The first read of the Node prepares it. The second is the drain's.
    if (++reads !== 2) return;
    frozen.signal('SIGSTOP');
    await testEnv.addWorker();
  };
  testEnv.tap.intercept({ method: 'GET', path: /nodes\/first$/, times: 2, before: freezeAtDrain });
  testEnv.lab.intercept({ method: 'Reboot', node: 'first', times: 1, before: () => testEnv.signal('pause') });
  await testEnv.start(request());
  await testEnv.until('paused', ({ state }) => state === 'paused');

  frozen.signal('SIGCONT');
  await frozen.stop('SIGTERM');
  expect(await testEnv.traces()).toEqual(['lock']);
});
