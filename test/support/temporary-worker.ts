import { expect, onTestFinished } from 'vitest';
import type { NodeInput } from '../../src/lab/index.js';
import type { TestEnvironment } from './environment.js';

/**
 * Adds a worker to a shared environment for one test, and returns a request that upgrades only the test's own workers.
 * Whatever the test leaves behind, the next one finds no run, no lock and no such node. It fails the test if the
 * referee has recorded a violation.
 */
export async function addTemporaryWorker(
  testEnv: TestEnvironment,
  name: string,
  options: Omit<NodeInput, 'name' | 'role'> = {},
) {
  await testEnv.lab.addNode(name, { ...options, labels: { temporary: 'yes' } });
  onTestFinished(async () => {
    await testEnv.terminate();
    await testEnv.lab.kubectl('delete', 'lease', 'belay', '--namespace=kube-system', '--ignore-not-found');
    if (testEnv.lab.report().nodes.some((node) => node.name === name)) await testEnv.lab.removeNode(name);
    expect(testEnv.lab.report().violations).toEqual([]);
  });
  return (more: { nodes?: object; [key: string]: unknown } = {}) => ({
    talos: 'v1.13.9',
    ...more,
    nodes: { selector: 'temporary', ...more.nodes },
  });
}
