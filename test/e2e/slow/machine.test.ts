import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { startEnvironment, type TestEnvironment } from '../../support/environment.js';
import { eventually } from '../../support/lab.js';

const UNLABELLED = { role: 'controlplane', count: 3, configDocuments: [{ kind: 'KubeNodeConfig' }] } as const;

describe('three control planes without the label', { timeout: 300_000 }, () => {
  let testEnv: TestEnvironment;
  const eventsOf = (...names: string[]) => testEnv.lab.report().timeline.filter(({ event }) => names.includes(event));

  beforeAll(async () => {
    testEnv = await startEnvironment({ talos: 'v1.14.0', nodes: [{ name: 'cp', ...UNLABELLED }] });
  }, 300_000);
  afterAll(() => testEnv?.close());

  it('go one at a time, whatever the budget for workers', async () => {
    expect((await testEnv.lab.get('nodes', '--selector=node-role.kubernetes.io/control-plane')).items).toEqual([]);
    expect(await testEnv.upgrade({ talos: 'v1.14.1', nodes: { maxUnavailable: 2 } })).toBe('upgraded');
    expect(await testEnv.traces()).toEqual([]);
    expect(testEnv.tally()).toEqual({ 'cp-1': [1, 1], 'cp-2': [1, 1], 'cp-3': [1, 1] });
    const cordons = eventsOf('cordoned', 'uncordoned').map(({ event }) => event);
    expect(cordons).toEqual(Array(3).fill(['cordoned', 'uncordoned']).flat());
  });

  it('are still known for what they are when one is down, by a worker that has never seen it', async () => {
    const mend = testEnv.lab.silenceNode('cp-3');
    const { stdout } = await testEnv.belay('plan', '--talos=v1.14.2', '--output=json');
    mend();
    expect(JSON.parse(stdout)).toMatchObject({
      nodes: [{}, {}, { name: 'cp-3', role: 'controlplane' }],
      problems: [{ reason: 'ControlPlaneUnreachable', node: 'cp-3' }],
    });
  });

  it('wait for one that turns ready and then lapses, without blocking', async () => {
    let first = '';
    let endLapse = () => {};
    const lapseTheFirst = ({ node }) => {
      if (first) endLapse = testEnv.lab.lapseReady(first, { service: 'kubelet' });
      first ||= node;
    };
    const when = ({ request }) => request.source.imageName !== '';
    testEnv.lab.intercept({ method: 'LifecycleService/Upgrade', when, times: 2, before: lapseTheFirst });
    await testEnv.start({ talos: 'v1.14.2' });

    const lapse = () => `${first} has not settled: services: kubelet not healthy`;
    const { state } = await testEnv.until('held', ({ waitingOn }) =>
      waitingOn.some(({ message }) => message.includes(lapse())),
    );
    expect(state).toBe('running');
    expect(testEnv.lab.countCalls({ method: 'Reboot' })).toBe(4);
    endLapse();
    expect(await testEnv.outcome()).toBe('upgraded');
    expect(await testEnv.traces()).toEqual([]);
  });

  it('keep the last API server that serves, and forgive a scheduler that crashed before', async () => {
    const mendScheduler = testEnv.lab.crashLoop('cp-1', 'kube-scheduler');
    let mendApiServers = [];
    // Any earlier, and the plan would be refused.
    const crashApiServers = async () => {
      mendApiServers = ['cp-2', 'cp-3'].map((node) => testEnv.lab.crashLoop(node, 'kube-apiserver'));
      await eventually('the crashes', () => new Set(eventsOf('component-crashed').map(({ node }) => node)).size === 3);
    };
    testEnv.lab.intercept({ method: 'ImageService/Pull', times: 1, before: crashApiServers });
    await testEnv.start({ talos: 'v1.14.3', nodes: { selector: 'kubernetes.io/hostname=cp-1' } });

    await testEnv.waitingOn('LastApiServer');
    expect(testEnv.tally()['cp-1']).toEqual([2, 2]);
    for (const mend of mendApiServers) mend();
    const { outcome, warnings } = await testEnv.finished();
    mendScheduler();
    expect(outcome).toBe('partial');
    expect(warnings).toContainEqual(expect.objectContaining({ reason: 'StillNotReady', node: 'cp-1' }));
    expect([testEnv.tally()['cp-1'], await testEnv.traces()]).toEqual([[3, 3], []]);
  });
});
