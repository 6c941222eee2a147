import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { workflowIdOf } from '../../src/api/cluster-upgrade.js';
import { Trouble } from '../../src/api/finding.js';
import { type FakeEnvironment, FakeRun, startFakeEnvironment, until } from '../support/fake-environment.js';
import { fleetOf, holdHalfWay, REQUEST, smallClusters, startFleet, stepsOf } from '../support/fake-fleet.js';

let testEnv: FakeEnvironment;
beforeAll(async () => {
  testEnv = await startFakeEnvironment();
});
afterAll(() => testEnv?.stop());

const runOf = ({ name }) => new FakeRun(testEnv.client, testEnv.client.workflow.getHandle(workflowIdOf(name)));
const failure = () => {
  throw new Trouble('invalid', { reason: 'LockLost', message: 'The lock is lost.' });
};

describe.concurrent('a fleet', { timeout: 180_000 }, () => {
  it('upgrades its waves in order, no more at once than a wave allows, each cluster with its overrides', async () => {
    const [canary, a, b, c] = smallClusters(testEnv, 4);
    const holds = [canary, a, b].map((cluster) => holdHalfWay(cluster));
    const overrides = { [c.name]: { talos: 'v1.13.8' } };
    const fleet = await startFleet(
      testEnv,
      fleetOf([[canary], { clusters: [a, b, c], concurrency: 2 }], { overrides }),
    );

    await holds[0].reached();
    expect(stepsOf(await fleet.progress())).toEqual(['running', 'pending', 'pending', 'pending']);
    holds[0].release();
    await Promise.all([holds[1].reached(), holds[2].reached()]);
    expect(stepsOf(await fleet.progress())).toEqual(['upgraded', 'running', 'running', 'pending']);
    holds[1].release();
    await fleet.shows((progress) => stepsOf(progress)[3] === 'upgraded');
    holds[2].release();

    expect(await fleet.end()).toMatchObject({ status: 'COMPLETED', outcome: 'upgraded', wave: 2 });
    expect([canary, a, b, c].map(({ nodes }) => nodes[0].talos)).toEqual(['v1.13.9', 'v1.13.9', 'v1.13.9', 'v1.13.8']);
  });

  it("is refused with every cluster's problems at once, and touches none", async () => {
    const [fine, ahead, twin] = smallClusters(testEnv, 3);
    ahead.node('cp-1').talos = 'v1.13.10';
    twin.observe = () => fine.observe();
    const fleet = await startFleet(testEnv, fleetOf([[fine], [ahead, { name: 'nowhere' }, twin]]));
    const { problems, ...end } = await fleet.end();

    expect(end).toMatchObject({ status: 'FAILED', outcome: 'failed', failure: { type: 'Refused' } });
    expect(problems.map(({ cluster, message }) => [cluster, message])).toEqual([
      [ahead.name, expect.stringMatching(/downgrade/i)],
      ['nowhere', 'nowhere: The talosconfig has no context nowhere.'],
      [twin.name, `${twin.name}: This context leads to the same cluster as ${fine.name}.`],
    ]);
    expect([fine, ahead, twin].flatMap(({ effects }) => effects)).toEqual([]);
  });

  it.each(['weekly', 'fleet-upgrade-weekly'])('refuses the workflow ID %s, and names the right one', async (id) => {
    const input = fleetOf([smallClusters(testEnv, 1)]);
    const { failure } = await (await startFleet(testEnv, input, id)).end();
    expect(failure).toEqual({
      type: 'Refused',
      message: `The workflow ID must be fleet-upgrade-${input.name}, not ${id}.`,
    });
  });

  it('ends at once, with no soak or approval, when every cluster is up to date', async () => {
    const clusters = smallClusters(testEnv, 1);
    const input = fleetOf([{ clusters, approval: true, soak: '1h' }], { request: { talos: 'v1.12.6' } });
    expect(await (await startFleet(testEnv, input)).end()).toMatchObject({
      status: 'COMPLETED',
      outcome: 'up-to-date',
    });
  });

  it('soaks and asks for approval, and takes no answer ahead of its question', async () => {
    const [canary, rest] = smallClusters(testEnv, 2);
    const waves = [
      { clusters: [canary], soak: '1h' },
      { clusters: [rest], approval: true, soak: '200ms' },
    ];
    const fleet = await startFleet(testEnv, fleetOf(waves));
    await fleet.waitsOn('Soaking');
    await fleet.signal('approve');
    await fleet.signal('skip');
    await fleet.signal('skip');
    await fleet.signal('aprove');

    const { remedy } = await fleet.waitsOn('Approval');
    expect(remedy).toBe(`temporal workflow signal -w ${fleet.handle.workflowId} --name approve`);
    expect((await fleet.progress()).warnings.map(({ message }) => message)).toEqual(
      expect.arrayContaining([
        'approve was ignored: no wave is waiting for approval.',
        'skip was ignored: no cluster is in trouble.',
        expect.stringContaining('There is no signal "aprove"'),
      ]),
    );
    expect((await fleet.handle.describe()).memo).toMatchObject({ state: 'waiting', talos: 'v1.13.9' });
    expect((await fleet.handle.query('__temporal_workflow_metadata')).currentDetails).toContain(
      'Wave 2 needs approval',
    );
    expect(rest.effects).toEqual([]);
    await fleet.signal('approve');
    expect((await fleet.end()).outcome).toBe('upgraded');
  });

  it('starts nothing while a cluster is blocked, even in a free slot, and goes on when the block clears', async () => {
    const [sick, well, next] = smallClusters(testEnv, 3);
    sick.node('cp-1').fault = 'rollback';
    const { release } = holdHalfWay(well);
    const fleet = await startFleet(testEnv, fleetOf([{ clusters: [sick, well, next], concurrency: 2 }]));
    expect(await fleet.waitsOn('RolledBack')).toMatchObject({ cluster: sick.name, node: 'cp-1', blocked: true });
    release();

    const progress = await fleet.shows((progress) => stepsOf(progress)[1] === 'upgraded');
    expect([progress.state, ...stepsOf(progress)]).toEqual(['blocked', 'blocked', 'upgraded', 'pending']);
    await runOf(sick).signal('retry');
    expect((await fleet.end()).outcome).toBe('upgraded');
  });

  it('holds at a failed cluster until it is retried', async () => {
    const [canary, rest] = smallClusters(testEnv, 2);
    const mend = canary.hold('lock', failure);
    const fleet = await startFleet(testEnv, fleetOf([[canary], [rest]]));
    expect((await fleet.waitsOn('ClusterFailed')).message).toBe(`${canary.name}: Its run failed: The lock is lost.`);
    expect(rest.effects).toEqual([]);
    mend();
    await fleet.signal('retry');
    expect(stepsOf(await fleet.end())).toEqual(['upgraded', 'upgraded']);
  });

  it('holds at an aborted cluster until it is skipped, and then ends as partial', async () => {
    const [canary, rest] = smallClusters(testEnv, 2);
    const { reached } = holdHalfWay(canary, 'pull');
    const fleet = await startFleet(testEnv, fleetOf([[canary], [rest]]));
    await reached();
    await runOf(canary).signal('abort');
    await fleet.waitsOn('ClusterAborted');

    await fleet.signal('skip', { node: 'cp-1' });
    await fleet.signal('skip', { cluster: 'nowhere' });
    expect(stepsOf(await fleet.progress())).toEqual(['aborted', 'pending']);
    await fleet.signal('skip');
    const end = await fleet.end();
    expect([end.outcome, ...stepsOf(end)]).toEqual(['partial', 'skipped', 'upgraded']);
  });

  it('leaves the run of a skipped cluster as it is, and never starts one that is skipped ahead', async () => {
    const [sick, spared, rest] = smallClusters(testEnv, 3);
    sick.node('cp-1').fault = 'rollback';
    const fleet = await startFleet(testEnv, fleetOf([[sick], { clusters: [spared], approval: true }, [rest]]));
    await fleet.is('blocked');
    await fleet.signal('skip', { cluster: spared.name });
    await fleet.signal('skip', sick.name);

    expect(stepsOf(await fleet.end())).toEqual(['skipped', 'skipped', 'upgraded']);
    expect((await runOf(sick).progress()).state).toBe('blocked');
    expect(spared.effects).toEqual([]);
  });

  it('does not take a canary that was sent to another version for a success', async () => {
    const [canary, rest] = smallClusters(testEnv, 2);
    const { reached, release } = holdHalfWay(canary, 'pull');
    const fleet = await startFleet(testEnv, fleetOf([[canary], [rest]]));
    await reached();
    await runOf(canary).request({ talos: 'v1.12.6' });
    release();

    expect(await fleet.waitsOn('TargetChanged')).toMatchObject({ blocked: true });
    expect(rest.effects).toEqual([]);
  });

  it.for([
    ['called off', { talos: 'v1.12.6' }],
    ['narrowed to no node', { reboot: { pendingOnly: true } }],
  ])('rolls reboots, and does not take a canary whose reboot was %s for a success', async ([, replacement]) => {
    const [canary, rest] = smallClusters(testEnv, 2);
    const { reached, release } = holdHalfWay(canary, 'lock');
    const request = { reboot: { bootedBefore: new Date().toISOString() } };
    const fleet = await startFleet(testEnv, fleetOf([[canary], [rest]], { request }));
    await reached();
    await runOf(canary).signal('replace', replacement);
    release();

    await fleet.shows(({ state }) => ['blocked', 'finished'].includes(state));
    expect([canary.did('reboot'), rest.effects]).toEqual([[], []]);
    await fleet.signal('retry');
    expect(await fleet.end()).toMatchObject({ outcome: 'upgraded' });
    expect([canary.did('reboot'), rest.did('reboot')]).toEqual([['reboot cp-1'], ['reboot cp-1']]);
  });

  it('waits for a run that someone else started, and then runs its own', async () => {
    const [cluster] = smallClusters(testEnv, 1);
    const { reached, release } = holdHalfWay(cluster);
    const theirs = await testEnv.start(cluster, { talos: 'v1.13.8' });
    await reached();
    const fleet = await startFleet(testEnv, fleetOf([[cluster]]));
    await fleet.waitsOn('OtherRun');
    expect(await theirs.progress()).toMatchObject({ generation: 1, target: { talos: 'v1.13.8' } });
    release();

    expect((await fleet.end()).outcome).toBe('upgraded');
    expect(cluster.node('cp-1')).toMatchObject({ talos: 'v1.13.9', boots: 2 });
  });

  it('does not start a cluster again that someone has just aborted', async () => {
    const [cluster] = smallClusters(testEnv, 1);
    const { reached } = holdHalfWay(cluster, 'pull');
    const theirs = await testEnv.start(cluster, REQUEST);
    await reached();
    const fleet = await startFleet(testEnv, fleetOf([[cluster]]));
    await fleet.waitsOn('OtherRun');
    await theirs.signal('abort');
    expect(await fleet.waitsOn('ClusterAborted')).toMatchObject({ blocked: true });
  });

  it('lets the cluster in flight finish when it is paused, and starts no other until it resumes', async () => {
    const [first, second] = smallClusters(testEnv, 2);
    const { reached, release } = holdHalfWay(first);
    const fleet = await startFleet(testEnv, fleetOf([[first, second]]));
    await reached();
    await fleet.signal('pause', { reason: 'lunch' });
    expect(await fleet.progress()).toMatchObject({ state: 'running', pauseReason: 'lunch' });
    release();

    expect(stepsOf(await fleet.is('paused'))).toEqual(['upgraded', 'pending']);
    await fleet.signal('resume');
    expect((await fleet.end()).outcome).toBe('upgraded');
  });

  it.each([
    ['abort', 'FAILED', (fleet) => fleet.signal('abort')],
    ['a cancel request', 'CANCELLED', (fleet) => fleet.handle.cancel()],
  ])("passes %s on to its own runs and waits for them, but leaves another's alone", async (_, status, stop) => {
    const [own, foreign, later] = smallClusters(testEnv, 3);
    const holds = [holdHalfWay(own), holdHalfWay(foreign)];
    const theirs = await testEnv.start(foreign, REQUEST);
    const fleet = await startFleet(testEnv, fleetOf([{ clusters: [own, foreign, later], concurrency: 2 }]));
    await Promise.all(holds.map(({ reached }) => reached()));
    await stop(fleet);
    await fleet.shows((progress) => progress.state === 'aborting' && stepsOf(progress)[0] === 'aborting');
    holds[0].release();

    expect((await fleet.end()).status).toBe(status);
    const last = await fleet.progress();
    expect([last.outcome, ...stepsOf(last)]).toEqual(['aborted', 'aborted', 'pending', 'pending']);
    expect([...own.leftovers, ...later.effects]).toEqual([]);
    holds[1].release();
    expect((await theirs.end()).outcome).toBe('upgraded');
  });

  it('stops waiting at a second abort, while the cluster still sees its node through', async () => {
    const [cluster] = smallClusters(testEnv, 1);
    const { reached, release } = holdHalfWay(cluster);
    const fleet = await startFleet(testEnv, fleetOf([[cluster]]));
    await reached();
    await fleet.signal('abort');
    await fleet.signal('abort');
    expect((await fleet.end()).warnings).toContainEqual(expect.objectContaining({ reason: 'StillAborting' }));

    await runOf(cluster).is('aborting');
    release();
    expect((await runOf(cluster).end()).status).toBe('CANCELLED');
    expect(cluster.leftovers).toEqual([]);
  });

  it('leaves its clusters running when it is terminated, and a new fleet picks up behind them', async () => {
    const [first, second] = smallClusters(testEnv, 2);
    const { reached, release } = holdHalfWay(first);
    const input = fleetOf([[first], [second]]);
    const terminated = await startFleet(testEnv, input);
    await reached();
    await terminated.handle.terminate();

    const fleet = await startFleet(testEnv, input);
    await fleet.waitsOn('OtherRun');
    release();
    expect(stepsOf(await fleet.end())).toEqual(['up-to-date', 'upgraded']);
    expect(first.did('install')).toEqual(['install cp-1']);
  });
});

describe.concurrent('at the end of its soak, a canary cluster', { timeout: 120_000 }, () => {
  async function soaked(befall: (canary) => unknown, canary = testEnv.cluster()) {
    const [rest] = smallClusters(testEnv, 1);
    const fleet = await startFleet(testEnv, fleetOf([{ clusters: [canary], soak: '1h' }, [rest]]));
    await fleet.waitsOn('Soaking');
    befall(canary);
    await fleet.signal('skip');
    return { canary, rest, fleet };
  }

  it('holds the fleet if a node has died, until it is skipped', async () => {
    const { rest, fleet } = await soaked((canary) => Object.assign(canary.node('w-1'), { ready: false }));
    expect((await fleet.is('blocked')).waitingOn).toMatchObject([
      { reason: 'CanaryUnwell', message: expect.stringContaining('It has not lasted its soak. Down: w-1.') },
    ]);
    expect(rest.effects).toEqual([]);
    await fleet.signal('skip');
    expect(stepsOf(await fleet.end())).toEqual(['skipped', 'upgraded']);
  });

  it('holds the fleet if a node has gone back, and soaks again after a retry', async () => {
    const { rest, fleet } = await soaked((canary) => canary.boot(canary.node('w-1'), 'v1.12.6'));
    expect((await fleet.waitsOn('CanaryUnwell')).message).toContain('No longer at the target: w-1.');
    await fleet.signal('retry');
    await fleet.waitsOn('Soaking');
    expect(rest.effects).toEqual([]);
    await fleet.signal('skip');
    expect(stepsOf(await fleet.end())).toEqual(['upgraded', 'upgraded']);
  });

  it('holds the fleet if its storage is unwell, unless it was so when the fleet began', async () => {
    const degrade = (canary) =>
      Object.assign(canary, { checkWarnings: [{ reason: 'StorageUnwell', message: 'Degraded.' }] });
    const [since, always] = await Promise.all([soaked(degrade), soaked(degrade, degrade(testEnv.cluster()))]);
    expect((await since.fleet.waitsOn('CanaryUnwell')).message).toContain('Degraded.');
    expect((await always.fleet.end()).outcome).toBe('upgraded');
    await since.fleet.signal('abort');
  });

  it('is not blamed for a node that has joined on an old version, or for a short lapse', async () => {
    const { fleet } = await soaked((canary) => {
      canary.add('w-2');
      let looks = 0;
      canary.hold('check', () => void (canary.node('w-1').ready = ++looks > 1));
    });
    expect((await fleet.end()).outcome).toBe('upgraded');
  });
});

describe('a fleet whose history fills up', { timeout: 180_000 }, () => {
  it('continues as new with a cluster in flight and in a soak, and loses no signal', async () => {
    const small = await startFakeEnvironment({ 'limit.historyCount.suggestContinueAsNew': 90 });
    try {
      const [canary, rest] = smallClusters(small, 2);
      const { reached, release } = holdHalfWay(canary);
      const fleet = await startFleet(small, fleetOf([{ clusters: [canary], soak: '1h' }, [rest]]));
      // Any signal that is lost leaves the next one with nothing to do, which shows as a warning.
      async function fillHistory() {
        const { length } = await fleet.histories();
        await until(async () => {
          for (const signal of ['pause', 'resume']) await fleet.signal(signal);
          expect((await fleet.progress()).warnings.filter(({ reason }) => reason === 'SignalIgnored')).toEqual([]);
          return (await fleet.histories()).length > length;
        });
      }
      await reached();
      await fillHistory();
      release();
      const soak = await fleet.waitsOn('Soaking');
      await fillHistory();
      expect(await fleet.waitsOn('Soaking')).toEqual(soak);
      await fleet.signal('skip');

      expect(stepsOf(await fleet.end())).toEqual(['upgraded', 'upgraded']);
      const events = (await fleet.histories()).flatMap(({ events }) => events);
      expect(events.filter((event) => event.startChildWorkflowExecutionInitiatedEventAttributes)).toHaveLength(2);
    } finally {
      await small.stop();
    }
  });
});
