import { expect, it } from 'vitest';
import { nodes } from '../support/lab.js';
import { startSite } from '../support/site.js';

it('upgrades a cluster of one node that hosts its worker, with no drain and no cordon (D7)', {
  timeout: 300_000,
}, async () => {
  await using site = await startSite({ talos: 'v1.13.8', nodes: nodes(1) }, { tapped: true });
  await site.lab.deploy({ name: 'storage', replicas: 1, budget: { minAvailable: 1 } });
  site.lab.intercept({ method: 'Reboot', after: () => site.killWorker() });

  expect(await site.upgrade({ talos: 'v1.13.9', kubernetes: 'v1.34.3' })).toBe('upgraded');
  expect(site.lab.node('cp-1')).toMatchObject({ talos: 'v1.13.9', kubelet: 'v1.34.3', installs: 1, boots: 1 });
  expect(site.workers).toHaveLength(2);
  expect(site.tap.calls.filter(({ path, body }) => /eviction|unschedulable/.test(path + body))).toEqual([]);
  expect(await site.traces()).toEqual([]);
});
