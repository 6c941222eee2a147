import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { type Site, startSite } from '../support/site.js';

const UNLABELLED = { role: 'controlplane', count: 3, configDocuments: [{ kind: 'KubeNodeConfig' }] } as const;

describe('three control planes without the label', { timeout: 300_000 }, () => {
  let site: Site;
  const eventsOf = (...names: string[]) => site.lab.report().timeline.filter(({ event }) => names.includes(event));

  beforeAll(async () => {
    site = await startSite({ talos: 'v1.14.0', nodes: [{ name: 'cp', ...UNLABELLED }] });
  }, 300_000);
  afterAll(() => site?.close());

  it('go one at a time, whatever the budget for workers', async () => {
    expect((await site.lab.get('nodes', '--selector=node-role.kubernetes.io/control-plane')).items).toEqual([]);
    expect(await site.upgrade({ talos: 'v1.14.1', nodes: { maxUnavailable: 2 } })).toBe('upgraded');
    expect(await site.traces()).toEqual([]);
    expect(site.tally()).toEqual({ 'cp-1': [1, 1], 'cp-2': [1, 1], 'cp-3': [1, 1] });
    const cordons = eventsOf('cordoned', 'uncordoned').map(({ event }) => event);
    expect(cordons).toEqual(Array(3).fill(['cordoned', 'uncordoned']).flat());
  });

  it('are still known for what they are when one is down, by a worker that has never seen it', async () => {
    const mend = site.lab.silenceNode('cp-3');
    const { stdout } = await site.belay('plan', '--talos=v1.14.2', '--output=json');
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
      if (first) endLapse = site.lab.lapseReady(first, { service: 'kubelet' });
      first ||= node;
    };
    const when = ({ request }) => request.source.imageName !== '';
    site.lab.intercept({ method: 'LifecycleService/Upgrade', when, times: 2, before: lapseTheFirst });
    await site.start({ talos: 'v1.14.2' });

    const lapse = () => `${first} has not settled: services: kubelet not healthy`;
    const { state } = await site.until('held', ({ waitingOn }) =>
      waitingOn.some(({ message }) => message.includes(lapse())),
    );
    expect(state).toBe('running');
    expect(site.lab.countCalls({ method: 'Reboot' })).toBe(4);
    endLapse();
    expect(await site.outcome()).toBe('upgraded');
    expect(await site.traces()).toEqual([]);
  });

  it('keep the last API server that serves, and forgive a scheduler that crashed before', async () => {
    const mendScheduler = site.lab.crashLoop('cp-1', 'kube-scheduler');
    const mendApiServers = ['cp-2', 'cp-3'].map((node) => site.lab.crashLoop(node, 'kube-apiserver'));
    await expect.poll(() => new Set(eventsOf('component-crashed').map(({ node }) => node)).size).toBe(3);
    await site.start({ talos: 'v1.14.3', nodes: { selector: 'kubernetes.io/hostname=cp-1' } });

    await site.waitingOn('LastApiServer');
    expect(site.tally()['cp-1']).toEqual([2, 2]);
    for (const mend of mendApiServers) mend();
    const { outcome, warnings } = await site.finished();
    mendScheduler();
    expect(outcome).toBe('partial');
    expect(warnings).toContainEqual(expect.objectContaining({ reason: 'StillNotReady', node: 'cp-1' }));
    expect([site.tally()['cp-1'], await site.traces()]).toEqual([[3, 3], []]);
  });
});
