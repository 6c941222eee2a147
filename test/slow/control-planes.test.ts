import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { nodes } from '../support/lab.js';
import { type Site, startSite } from '../support/site.js';

describe('three control planes', { timeout: 300_000 }, () => {
  let site: Site;
  const booted = () => site.lab.report().nodes.filter(({ role, boots }) => role === 'controlplane' && boots > 0);
  const totalBoots = () => booted().reduce((sum, { boots }) => sum + boots, 0);
  const useWorker = async (env: Record<string, string>) => {
    await Promise.all(site.workers.map((worker) => worker.stop('SIGKILL')));
    await site.addWorker(env);
  };

  beforeAll(async () => {
    const [controlPlanes, workers] = nodes(3, 1);
    site = await startSite({ talos: 'v1.12.6', nodes: [controlPlanes, { ...workers, talos: 'v1.13.7' }] });
  }, 300_000);
  afterAll(() => site?.close());

  it('refuses to start while an etcd member is down', async () => {
    await site.lab.stopEtcd('cp-2');
    expect(await site.upgrade({ talos: 'v1.13.7' })).toMatch(/^failed: .*etcd member on cp-2/);
    expect(await site.traces()).toEqual([]);
    await site.lab.startEtcd('cp-2');
  });

  it('takes no other down on the legacy API while a member is missing, and leaves the worker be (S4, S1)', async () => {
    let missing = '';
    const stopTheFirst = async () => {
      missing = booted()[0]?.name ?? '';
      await site.lab.stopEtcd(missing);
    };
    site.lab.intercept({ method: 'ApplyConfiguration', times: 1, after: stopTheFirst });
    await site.start({ talos: 'v1.13.7' });
    await site.until('held', ({ waitingOn }) =>
      waitingOn.some(({ reason, node }) => reason === 'EtcdUnhealthy' && node !== missing),
    );
    expect(site.lab.countCalls({ method: 'Upgrade' })).toBe(1);

    await site.lab.startEtcd(missing);
    expect(await site.outcome()).toBe('upgraded');
    expect(site.tally()).toEqual({ 'cp-1': [1, 1], 'cp-2': [1, 1], 'cp-3': [1, 1], 'w-1': [0, 0] });
  });

  it('holds a reboot on the 1.13 API when a member fails after the install, even under abort (S4)', async () => {
    let missing = '';
    const stopAnother = async ({ node }) => {
      missing = node === 'cp-1' ? 'cp-2' : 'cp-1';
      await site.lab.stopEtcd(missing);
    };
    site.lab.intercept({ method: 'LifecycleService/Upgrade', times: 1, after: stopAnother });
    await site.start({ talos: 'v1.13.8' });
    await site.until('held', ({ waitingOn }) =>
      waitingOn.some(({ message }) => message.includes('installed, not rebooted')),
    );
    await site.signal('abort');
    await site.signal('abort');

    const { outcome, warnings } = await site.finished();
    expect(outcome).toBe('aborted');
    expect(warnings).toContainEqual(expect.objectContaining({ reason: 'LeftInCluster' }));
    expect(totalBoots()).toBe(3);
    await site.lab.startEtcd(missing);
  });

  it('adopts that node, with a worker as its only endpoint and an API host that does not answer (C4, C5)', async () => {
    const talosconfig = await site.lab.issueTalosconfig({ endpoints: [site.lab.node('w-1').address] });
    const kubeconfig = join(site.lab.dir, 'dead-kubeconfig');
    const text = await readFile(site.lab.kubeconfig, 'utf8');
    await writeFile(kubeconfig, text.replace(site.lab.server, site.lab.server.replace(/:\d+$/, ':1')));
    await useWorker({ TALOSCONFIG: talosconfig, BELAY_KUBECONFIG: kubeconfig });

    expect(await site.upgrade({ talos: 'v1.13.8' })).toBe('upgraded');
    expect(site.tally()).toEqual({ 'cp-1': [2, 2], 'cp-2': [2, 2], 'cp-3': [2, 2], 'w-1': [1, 1] });
    expect(await site.traces()).toEqual([]);
  });

  it('fails over when its endpoint and the API address go silent (C1)', async () => {
    await useWorker({});
    const mend: (() => void)[] = [];
    const silence = () => void mend.push(site.lab.silenceNode('cp-1'), site.lab.silenceBalancer());
    site.lab.intercept({ method: 'LifecycleService/Upgrade', times: 1, after: silence });
    await site.start({ talos: 'v1.13.9', nodes: { selector: 'kubernetes.io/hostname=w-1' } });
    await site.lab.untilBooted('w-1', 2);
    for (const end of mend) end();

    expect(await site.outcome()).toBe('partial');
    expect(site.tally()['w-1']).toEqual([2, 2]);
    expect(await site.traces()).toEqual([]);
  });
});
