import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { nodes } from '../support/lab.js';
import { type Site, startSite, WORKFLOW_ID } from '../support/site.js';

const TARGET = { talos: 'v1.13.9', kubernetes: 'v1.34.3' };

describe('an operator with the temporal CLI, three control planes and two workers', { timeout: 300_000 }, () => {
  let site: Site;
  const workflow = (command: string, ...args: string[]) =>
    site.temporalCli('workflow', command, '-w', WORKFLOW_ID, ...args);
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
  const boots = () => site.lab.report().nodes.reduce((sum, node) => sum + node.boots, 0);

  beforeAll(async () => {
    const configPatch = { machine: { install: { extraKernelArgs: ['intel_iommu=on'], grubUseUKICmdline: false } } };
    const [controlPlanes] = nodes(3);
    const workers = [
      { name: 'w-1', role: 'worker' },
      { name: 'w-2', role: 'worker', configPatch },
    ];
    site = await startSite({ talos: 'v1.12.6', kubernetes: 'v1.33.4', nodes: [controlPlanes, ...workers] });
    await site.lab.kubectl('label', 'node/cp-3', 'node-role.kubernetes.io/control-plane-');
    await site.lab.deploy();
    await site.lab.deploy({ name: 'pinned', replicas: 1, node: 'w-1', budget: { minAvailable: 1 } });
  }, 300_000);
  afterAll(() => site?.close());

  it('starts an upgrade, queries it, and is refused a second start', async () => {
    const stopIntercepting = site.lab.intercept({ method: 'Upgrade', before: () => site.signal('pause') });
    expect((await start(TARGET)).code).toBe(0);
    await site.until('paused', ({ state }) => state === 'paused');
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
    expect(await site.traces()).toEqual(['lock']);
  });

  it('resumes, and is held by a disruption budget before the legacy call can override it (D1)', async () => {
    await signal('resume');
    const { waitingOn } = await site.until('held', (progress) =>
      progress.waitingOn.some(({ message }) => message.includes('pinned') && message.includes('allows')),
    );

    expect(waitingOn).toContainEqual(
      expect.objectContaining({
        node: 'w-1',
        reason: 'DisruptionBudget',
        remedy: 'kubectl -n default describe pdb pinned',
      }),
    );
    expect(await site.lab.cordoned()).toEqual(['w-1']);
    expect(site.lab.countCalls({ method: 'Upgrade', node: 'w-1' })).toBe(0);
  });

  it('pauses the drain, which undoes the cordon', async () => {
    await signal('pause');
    await site.until('paused', ({ state }) => state === 'paused');
    expect(await site.traces()).toEqual(['lock']);
    expect(boots()).toBe(3);
  });

  it('aborts after the cordon, and nothing is left (S5)', async () => {
    await signal('resume');
    await site.waitingOn('DisruptionBudget');
    await signal('abort');

    expect(await site.outcome()).toBe('aborted');
    expect((await site.handle().describe()).status.name).toBe('FAILED');
    expect(await site.traces()).toEqual([]);
  });

  it('starts again, which upgrades only what is behind, and then Kubernetes', async () => {
    await site.lab.kubectl('delete', 'pdb', 'pinned');
    await start(TARGET);
    const { stages, conditions } = await site.finished();

    expect(await site.outcome()).toBe('upgraded');
    expect(stages[0]).toEqual({ kind: 'talos', to: 'v1.13.9', done: 2, total: 2 });
    expect(conditions).toContainEqual(expect.objectContaining({ type: 'UpToDate', status: 'True' }));
    for (const node of site.lab.report().nodes) {
      expect(node).toMatchObject({ talos: 'v1.13.9', kubelet: 'v1.34.3', installs: 1, boots: 1 });
    }
    expect(await site.traces()).toEqual([]);
  });

  it('sends the same request again, which changes nothing', async () => {
    const { length } = site.lab.report().timeline;
    await start(TARGET);
    expect(await site.outcome()).toBe('up-to-date');
    expect(site.lab.report().timeline.slice(length)).toEqual([]);
  });

  it('asks for a new version, which a new run installs through the 1.13 API where that keeps the kernel arguments (S2)', async () => {
    await start({ talos: 'v1.13.10' });
    expect(await site.outcome()).toBe('upgraded');
    for (const node of site.lab.report().nodes)
      expect(node).toMatchObject({ talos: 'v1.13.10', installs: 2, boots: 2 });
    expect(site.lab.countCalls({ method: 'MachineService/Reboot' })).toBe(4);
    expect(site.lab.node('w-2').kernelArgs).toContain('intel_iommu=on');
    expect(await site.traces()).toEqual([]);
  });
});
