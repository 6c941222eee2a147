import { expect, it } from 'vitest';
import { startEnvironment } from '../support/environment.js';
import { nodes } from '../support/lab.js';

it('upgrades a cluster of one node that hosts its worker, with no drain and no cordon', {
  timeout: 300_000,
}, async () => {
  await using testEnv = await startEnvironment({ talos: 'v1.13.8', nodes: nodes(1) }, { tapped: true });
  await testEnv.lab.deploy({ name: 'storage', replicas: 1, budget: { minAvailable: 1 } });
  testEnv.lab.intercept({ method: 'Reboot', after: () => testEnv.killWorker() });

  expect(await testEnv.upgrade({ talos: 'v1.13.9', kubernetes: 'v1.34.3' })).toBe('upgraded');
  expect(testEnv.lab.node('cp-1')).toMatchObject({ talos: 'v1.13.9', kubelet: 'v1.34.3', installs: 1, boots: 1 });
  expect(testEnv.workers).toHaveLength(2);
  expect(testEnv.tap.calls.filter(({ path, body }) => /eviction|unschedulable/.test(path + body))).toEqual([]);
  expect(await testEnv.traces()).toEqual([]);
});
