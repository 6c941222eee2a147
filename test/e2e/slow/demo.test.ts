import { existsSync } from 'node:fs';
import { expect, it } from 'vitest';
import { faultsIn } from '../../../src/cli/commands/demo-action.js';
import { belay, startBelay } from '../../support/belay.js';

it('upgrades a simulated cluster, keeps it up if asked, and leaves nothing behind', async () => {
  const demo = await startBelay(['demo', '--keep'], { env: { NODE_OPTIONS: '--trace-warnings' } });
  const [, webUi = '', dir = ''] = await demo.printed(/Web UI \((\S+)\) stay up.*lab report --dir (\S+)\n/s);
  expect(demo.log()).toMatch(/machines are simulated.*lab: upgraded.*no violation/s);
  expect((await fetch(webUi)).status).toBe(200);

  const report = (await belay(['lab', 'report', '--dir', dir])).json();
  const upgraded = { talos: 'v1.13.9', kubelet: 'v1.34.3', installs: 1, boots: 1 };
  expect(report).toMatchObject({ nodes: Array(5).fill(upgraded), violations: [] });
  expect(report.nodes.at(-1).kernelArgs).toContain('intel_iommu=on');

  const violations = [{ rule: 'quorum', message: 'cp-2 took etcd down' } as const];
  expect(faultsIn({ nodes: [{ ...report.nodes[0], boots: 2 }], violations })).toEqual([
    'Violation of quorum: cp-2 took etcd down',
    expect.stringContaining('boots: 2'),
  ]);

  const { code, stderr } = await demo.stop('SIGINT');
  expect(code).toBe(0);
  // Stray output would tear the live view.
  expect(stderr).not.toMatch(/\(node:\d+\)/);
  expect(existsSync(dir)).toBe(false);
  await expect(fetch(webUi)).rejects.toThrow('fetch failed');
}, 480_000);
