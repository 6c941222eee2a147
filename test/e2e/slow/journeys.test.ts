import { historyToJSON } from '@temporalio/common/lib/proto-utils';
import { expect, it } from 'vitest';
import { startEnvironment, type TestEnvironment } from '../../support/environment.js';
import { nodes } from '../../support/lab.js';

/** A run's history as text, with every payload decoded. */
async function historyOf(testEnv: TestEnvironment): Promise<string> {
  const json = historyToJSON(await testEnv.handle().fetchHistory());
  const payloads = [...json.matchAll(/"data": ?"([^"]+)"/g)].map(([, data = '']) =>
    Buffer.from(data, 'base64').toString(),
  );
  return [json, ...payloads].join('\n');
}

it('crosses two minors of each in one run, and no secret reaches a history or a log', {
  timeout: 600_000,
}, async () => {
  const scenario = { talos: 'v1.11.6', kubernetes: 'v1.32.4', nodes: nodes(1, 2) };
  await using testEnv = await startEnvironment(scenario, { env: { BELAY_LOG_LEVEL: 'debug' } });
  await testEnv.lab.deploy();
  const config = await testEnv.lab.machineConfig('cp-1');

  await testEnv.start({ talos: 'v1.13.9', kubernetes: 'v1.34.3' });
  expect(await testEnv.outcome()).toBe('upgraded');
  const { stages } = await testEnv.finished();
  expect(stages.map(({ kind, to }) => `${kind} ${to.replace(/\.\d+$/, '')}`)).toEqual([
    'talos v1.12',
    'talos v1.13',
    'kubernetes v1.33',
    'kubernetes v1.34',
  ]);
  for (const node of testEnv.lab.report().nodes) {
    expect(node).toMatchObject({ talos: 'v1.13.9', kubelet: 'v1.34.3', installs: 2, boots: 2 });
  }
  expect(await testEnv.traces()).toEqual([]);
  const whole = await historyOf(testEnv);

  // Talos quotes the config when it refuses one. This run meets such a refusal, and then fails.
  testEnv.lab.intercept({
    method: 'ApplyConfiguration',
    before: () => ({ code: 3, message: `cannot decode:\n${config}` }),
  });
  await testEnv.start({ kubernetes: 'v1.34.4' });
  expect(await testEnv.blocked()).toMatchObject({ node: 'cp-1' });
  await testEnv.belay('unlock', 'lab', '--yes');
  await testEnv.signal('retry');
  expect(await testEnv.outcome()).toMatch(/^failed/);

  const everything = [whole, await historyOf(testEnv), ...testEnv.workers.map((worker) => worker.log())].join('\n');
  expect(everything).toContain('registry.k8s.io/kube-apiserver:v1.34.4');
  const secrets = [...testEnv.lab.secrets(), 'PRIVATE KEY', 'version: v1alpha1'];
  expect(secrets.filter((secret) => config.includes(secret)).length).toBeGreaterThan(3);
  expect(secrets.filter((secret) => everything.includes(secret))).toEqual([]);
});

it('pins the images that a config leaves out, so that a new Talos does not move Kubernetes', {
  timeout: 300_000,
}, async () => {
  const absent = { image: null };
  const configPatch = {
    machine: { kubelet: absent },
    cluster: { apiServer: absent, controllerManager: absent, scheduler: absent, proxy: absent },
  };
  await using testEnv = await startEnvironment({
    talos: 'v1.11.6',
    kubernetes: 'v1.34.1',
    nodes: [{ name: 'solo', role: 'controlplane', configPatch }],
  });
  expect(await testEnv.lab.machineConfig('solo')).not.toContain('kube-apiserver:');

  expect(await testEnv.upgrade({ talos: 'v1.12.6' })).toBe('upgraded');
  expect(testEnv.lab.node('solo')).toMatchObject({ talos: 'v1.12.6', kubelet: 'v1.34.1' });
  expect(await testEnv.lab.machineConfig('solo')).toContain('registry.k8s.io/kube-apiserver:v1.34.1');
});

it('takes two control planes only with consent, and then forces the legacy call', { timeout: 300_000 }, async () => {
  await using testEnv = await startEnvironment({ talos: 'v1.12.6', nodes: nodes(2) });
  expect(await testEnv.upgrade({ talos: 'v1.13.9' })).toMatch(/^failed: .*quorum-loss/);
  expect(await testEnv.upgrade({ talos: 'v1.13.9', allow: ['quorum-loss'] })).toBe('upgraded');
  expect(testEnv.tally()).toEqual({ 'cp-1': [1, 1], 'cp-2': [1, 1] });
  expect(await testEnv.traces()).toEqual([]);
});
