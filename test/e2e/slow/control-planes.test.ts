import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { startEnvironment, type TestEnvironment } from '../../support/environment.js';
import { nodes } from '../../support/lab.js';

describe('three control planes', { timeout: 300_000 }, () => {
  let testEnv: TestEnvironment;
  const booted = () => testEnv.lab.report().nodes.filter(({ role, boots }) => role === 'controlplane' && boots > 0);
  const totalBoots = () => booted().reduce((sum, { boots }) => sum + boots, 0);
  const useWorker = async (env: Record<string, string>) => {
    await Promise.all(testEnv.workers.map((worker) => worker.stop('SIGKILL')));
    await testEnv.addWorker(env);
  };

  beforeAll(async () => {
    const [controlPlanes, workers] = nodes(3, 1);
    testEnv = await startEnvironment({ talos: 'v1.12.6', nodes: [controlPlanes, { ...workers, talos: 'v1.13.7' }] });
  }, 300_000);
  afterAll(() => testEnv?.close());

  it('refuses to start while an etcd member is down', async () => {
    await testEnv.lab.stopEtcd('cp-2');
    expect(await testEnv.upgrade({ talos: 'v1.13.7' })).toMatch(/^failed: .*etcd member on cp-2/);
    expect(await testEnv.traces()).toEqual([]);
    await testEnv.lab.startEtcd('cp-2');
  });

  it('takes no other down on the legacy API while a member is missing, and leaves the worker be', async () => {
    let missing = '';
    const stopTheFirst = async () => {
      missing = booted()[0]?.name ?? '';
      await testEnv.lab.stopEtcd(missing);
    };
    testEnv.lab.intercept({ method: 'ApplyConfiguration', times: 1, after: stopTheFirst });
    await testEnv.start({ talos: 'v1.13.7' });
    await testEnv.until('held', ({ waitingOn }) =>
      waitingOn.some(({ reason, node }) => reason === 'EtcdUnhealthy' && node !== missing),
    );
    expect(testEnv.lab.countCalls({ method: 'Upgrade' })).toBe(1);

    await testEnv.lab.startEtcd(missing);
    expect(await testEnv.outcome()).toBe('upgraded');
    expect(testEnv.tally()).toEqual({ 'cp-1': [1, 1], 'cp-2': [1, 1], 'cp-3': [1, 1], 'w-1': [0, 0] });
  });

  it('holds a reboot on the 1.13 API when a member fails after the install, even under abort', async () => {
    let missing = '';
    const stopAnother = async ({ node }) => {
      missing = node === 'cp-1' ? 'cp-2' : 'cp-1';
      await testEnv.lab.stopEtcd(missing);
    };
    testEnv.lab.intercept({ method: 'LifecycleService/Upgrade', times: 1, after: stopAnother });
    await testEnv.start({ talos: 'v1.13.8' });
    await testEnv.until('held', ({ waitingOn }) =>
      waitingOn.some(({ message }) => message.includes('installed, not rebooted')),
    );
    await testEnv.signal('abort');
    await testEnv.signal('abort');

    const { outcome, warnings } = await testEnv.finished();
    expect(outcome).toBe('aborted');
    expect(warnings).toContainEqual(expect.objectContaining({ reason: 'LeftInCluster' }));
    expect(totalBoots()).toBe(3);
    await testEnv.lab.startEtcd(missing);
  });

  it('adopts that node, with a worker as its only endpoint and an API host that does not answer', async () => {
    const talosconfig = await testEnv.lab.issueTalosconfig({ endpoints: [testEnv.lab.node('w-1').address] });
    const kubeconfig = join(testEnv.lab.dir, 'dead-kubeconfig');
    const text = await readFile(testEnv.lab.kubeconfig, 'utf8');
    await writeFile(kubeconfig, text.replace(testEnv.lab.server, testEnv.lab.server.replace(/:\d+$/, ':1')));
    await useWorker({ TALOSCONFIG: talosconfig, BELAY_KUBECONFIG: kubeconfig });

    expect(await testEnv.upgrade({ talos: 'v1.13.8' })).toBe('upgraded');
    expect(testEnv.tally()).toEqual({ 'cp-1': [2, 2], 'cp-2': [2, 2], 'cp-3': [2, 2], 'w-1': [1, 1] });
    expect(await testEnv.traces()).toEqual([]);
  });

  it('fails over when its endpoint and the API address go silent', async () => {
    await useWorker({});
    const mend: (() => void)[] = [];
    const silence = () => void mend.push(testEnv.lab.silenceNode('cp-1'), testEnv.lab.silenceBalancer());
    testEnv.lab.intercept({ method: 'LifecycleService/Upgrade', times: 1, after: silence });
    await testEnv.start({ talos: 'v1.13.9', nodes: { selector: 'kubernetes.io/hostname=w-1' } });
    await testEnv.lab.untilBooted('w-1', 2);
    for (const end of mend) end();

    expect(await testEnv.outcome()).toBe('partial');
    expect(testEnv.tally()['w-1']).toEqual([2, 2]);
    expect(await testEnv.traces()).toEqual([]);
  });
});
