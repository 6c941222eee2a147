import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { startEnvironment, type TestEnvironment, WORKFLOW_ID } from '../support/environment.js';
import { nodes } from '../support/lab.js';

const TARGET = { talos: 'v1.13.9', kubernetes: 'v1.34.3' };

describe('an operator with the temporal CLI, three control planes and two workers', { timeout: 300_000 }, () => {
  let testEnv: TestEnvironment;
  const workflow = (command: string, ...args: string[]) =>
    testEnv.temporalCli('workflow', command, '-w', WORKFLOW_ID, ...args);
  const start = (request: object) =>
    workflow(
      'start',
      '--type=cluster-upgrade',
      '--task-queue=cluster-upgrade',
      '--fail-existing',
      '--input',
      JSON.stringify(request),
    );
  const signal = (name: string) => workflow('signal', '--name', name);
  const boots = () => testEnv.lab.report().nodes.reduce((sum, node) => sum + node.boots, 0);

  beforeAll(async () => {
    const configPatch = { machine: { install: { extraKernelArgs: ['intel_iommu=on'], grubUseUKICmdline: false } } };
    const [controlPlanes] = nodes(3);
    const workers = [
      { name: 'w-1', role: 'worker' },
      { name: 'w-2', role: 'worker', configPatch },
    ];
    testEnv = await startEnvironment({ talos: 'v1.12.6', kubernetes: 'v1.33.4', nodes: [controlPlanes, ...workers] });
    await testEnv.lab.kubectl('label', 'node/cp-3', 'node-role.kubernetes.io/control-plane-');
    await testEnv.lab.deploy();
    await testEnv.lab.deploy({ name: 'pinned', replicas: 1, node: 'w-1', budget: { minAvailable: 1 } });
  }, 300_000);
  afterAll(() => testEnv?.close());

  it('starts an upgrade, queries it, and is refused a second start', async () => {
    const stopIntercepting = testEnv.lab.intercept({ method: 'Upgrade', before: () => testEnv.signal('pause') });
    expect((await start(TARGET)).code).toBe(0);
    await testEnv.until('paused', ({ state }) => state === 'paused');
    stopIntercepting();

    const { queryResult } = (await workflow('query', '--name=progress', '--output=json')).json();
    expect(queryResult[0]).toMatchObject({
      cluster: 'lab',
      target: TARGET,
      stages: [
        { kind: 'talos', to: 'v1.13.9', done: 1, total: 5 },
        { kind: 'kubernetes', to: 'v1.34.3', done: 0 },
      ],
    });
    expect(await start({ talos: 'v1.13.8' })).toMatchObject({ code: 1, stderr: expect.stringMatching(/already/) });
  });

  it('finds that the pause let the node in flight finish, and started no other', async () => {
    expect(boots()).toBe(1);
    expect(await testEnv.traces()).toEqual(['lock']);
  });

  it('resumes, and is held by a disruption budget before the legacy call can override it', async () => {
    await signal('resume');
    const { waitingOn } = await testEnv.until('held', (progress) =>
      progress.waitingOn.some(({ message }) => message.includes('pinned') && message.includes('allows')),
    );

    expect(waitingOn).toContainEqual(
      expect.objectContaining({
        node: 'w-1',
        reason: 'DisruptionBudget',
        remedy: 'kubectl -n default describe pdb pinned',
      }),
    );
    expect(await testEnv.lab.cordoned()).toEqual(['w-1']);
    expect(testEnv.lab.countCalls({ method: 'Upgrade', node: 'w-1' })).toBe(0);
  });

  it('pauses the drain, which undoes the cordon', async () => {
    await signal('pause');
    await testEnv.until('paused', ({ state }) => state === 'paused');
    expect(await testEnv.traces()).toEqual(['lock']);
    expect(boots()).toBe(3);
  });

  it('aborts after the cordon, and nothing is left', async () => {
    await signal('resume');
    await testEnv.waitingOn('DisruptionBudget');
    await signal('abort');

    expect(await testEnv.outcome()).toBe('aborted');
    expect((await testEnv.handle().describe()).status.name).toBe('FAILED');
    expect(await testEnv.traces()).toEqual([]);
  });

  it('starts again, which upgrades only what is behind, and then Kubernetes', async () => {
    await testEnv.lab.kubectl('delete', 'pdb', 'pinned');
    await start(TARGET);
    const { stages, conditions } = await testEnv.finished();

    expect(await testEnv.outcome()).toBe('upgraded');
    expect(stages[0]).toEqual({ kind: 'talos', to: 'v1.13.9', done: 2, total: 2 });
    expect(conditions).toContainEqual(expect.objectContaining({ type: 'UpToDate', status: 'True' }));
    for (const node of testEnv.lab.report().nodes) {
      expect(node).toMatchObject({ talos: 'v1.13.9', kubelet: 'v1.34.3', installs: 1, boots: 1 });
    }
    expect(await testEnv.traces()).toEqual([]);
  });

  it('sends the same request again, which changes nothing', async () => {
    const { length } = testEnv.lab.report().timeline;
    await start(TARGET);
    expect(await testEnv.outcome()).toBe('up-to-date');
    expect(testEnv.lab.report().timeline.slice(length)).toEqual([]);
  });

  it('asks for a new version, which a new run installs through the 1.13 API where that keeps the kernel arguments', async () => {
    await start({ talos: 'v1.13.10' });
    expect(await testEnv.outcome()).toBe('upgraded');
    for (const node of testEnv.lab.report().nodes)
      expect(node).toMatchObject({ talos: 'v1.13.10', installs: 2, boots: 2 });
    expect(testEnv.lab.countCalls({ method: 'MachineService/Reboot' })).toBe(4);
    expect(testEnv.lab.node('w-2').kernelArgs).toContain('intel_iommu=on');
    expect(await testEnv.traces()).toEqual([]);
  });
});
