import { describe, it } from 'vitest';
import { startEnvironment } from '../../support/environment.js';
import { eventually, nodes } from '../../support/lab.js';

const TALOS = { talos: 'v1.13.9' };
const WORKERS_BEHIND = {
  ...TALOS,
  nodes: [
    { name: 'cp-1', role: 'controlplane' },
    { name: 'w', role: 'worker', count: 2, talos: 'v1.13.8' },
  ],
};
const LONG = { timeout: 400_000 };

describe.concurrent('on a lab', LONG, () => {
  it('with two of three API servers down, a plan is refused and a run does not touch the third', async ({ expect }) => {
    await using testEnv = await startEnvironment({ nodes: nodes(3) });
    const { lab } = testEnv;
    const failApiServers = async () => {
      const mends = ['cp-2', 'cp-3'].map((name) => lab.crashLoop(name, 'kube-apiserver'));
      await eventually('the crashes', () => !lab.node('cp-2').ready && !lab.node('cp-3').ready);
      return () => mends.map((mend) => mend());
    };
    const mend = await failApiServers();
    for (const target of ['--talos=v1.13.9', '--kubernetes=v1.33.5']) {
      const { problems } = (await testEnv.belay('plan', target, '--output=json')).json();
      expect(problems).toMatchObject([{ reason: 'LastApiServer', message: expect.stringContaining('cp-2, cp-3') }]);
    }
    mend();
    await eventually('the API servers', async () => (await testEnv.belay('plan', '--kubernetes=v1.33.5')).code === 0);

    lab.intercept({ method: 'ImagePull', times: 1, before: () => failApiServers().then(() => {}) });
    await testEnv.start({ kubernetes: 'v1.33.5', nodes: { timeout: '5s' } });
    await testEnv.blocked();
    expect([lab.countCalls({ method: 'ApplyConfiguration', node: 'cp-1' }), lab.report().violations]).toEqual([0, []]);
  });

  it('an installer that hangs is shown, blocks at the timeout, and can be skipped', async ({ expect }) => {
    await using testEnv = await startEnvironment({ ...WORKERS_BEHIND, timing: { install: '2h' } });
    await testEnv.start({ ...TALOS, nodes: { timeout: '3s', selector: 'kubernetes.io/hostname=w-1' } });
    expect(await testEnv.blocked()).toMatchObject({ reason: 'Installing', node: 'w-1' });
    await testEnv.signal('skip');
    expect([await testEnv.outcome(), testEnv.tally()['w-1']]).toEqual(['partial', [1, 0]]);
  });

  it('a node that is rolled back after its upgrade, and one that dies in its soak, each block the run', async ({
    expect,
  }) => {
    await using testEnv = await startEnvironment(WORKERS_BEHIND);
    const { lab } = testEnv;
    await testEnv.start({ ...TALOS, nodes: { soak: '1h', timeout: '10s' } });
    await testEnv.waitingOn('Soaking');
    await lab.talosctl('w-1', 'rollback');
    await testEnv.waitingOn('RolledBack');
    expect(testEnv.tally()).toMatchObject({ 'w-1': [1, 2], 'w-2': [0, 0] });

    await testEnv.signal('skip');
    await testEnv.waitingOn('Soaking');
    await testEnv.signal('skip');
    await testEnv.until(
      'soaking w-2',
      ({ waitingOn }) => lab.node('w-2').boots > 0 && waitingOn[0]?.reason === 'Soaking',
    );
    await lab.stopNode('w-2');
    expect(await testEnv.blocked()).toMatchObject({ reason: 'NodeDown', node: 'w-2' });
  });

  it('after `temporal workflow reset`, each node has a Job of its own for each hook', async ({ expect }) => {
    await using testEnv = await startEnvironment(WORKERS_BEHIND);
    const { lab } = testEnv;
    const hook = [{ name: 'hook', image: 'registry.example/hook:1' }];
    await lab.deploy({ name: 'db', replicas: 1, node: 'w-2', budget: { minAvailable: 1 } });
    await testEnv.start({ ...TALOS, hooks: { beforeNode: hook, afterNode: hook } });
    await testEnv.waitingOn('DisruptionBudget');
    const { events } = await testEnv.handle().fetchHistory();
    const first = events.findIndex(
      (event) => event.activityTaskScheduledEventAttributes?.activityType.name === 'prepareNode',
    );
    const { eventId } = events.slice(0, first).findLast((event) => event.workflowTaskCompletedEventAttributes);
    const reset = await testEnv.temporalCli(
      'workflow',
      'reset',
      '-w',
      'cluster-upgrade-lab',
      `--event-id=${eventId}`,
      '--reason=test',
    );
    expect(reset.code).toBe(0);
    await lab.kubectl('delete', 'pdb/db');

    expect([await testEnv.outcome(), testEnv.tally(), await testEnv.traces()]).toEqual([
      'upgraded',
      { 'cp-1': [0, 0], 'w-1': [1, 1], 'w-2': [1, 1] },
      [],
    ]);
    const valueIn = (job, name) => job.spec.template.spec.containers[0].env.find((one) => one.name === name).value;
    const ran = (await lab.get('jobs')).items.map(
      (job) => `${valueIn(job, 'BELAY_NODE')} ${valueIn(job, 'BELAY_PHASE')}`,
    );
    const count = (what: string) => ran.filter((one) => one === what).length;
    // The drain of w-2 was called off by the reset, and made again.
    expect(['w-1 beforeNode', 'w-1 afterNode', 'w-2 beforeNode', 'w-2 afterNode'].map(count)).toEqual([1, 1, 2, 2]);
  });
});
