import { expect, onTestFinished } from 'vitest';
import type { NodeInput } from '../../src/lab/index.js';
import type { Site } from './site.js';

/**
 * Adds a worker to a shared site for one test, and returns a request that upgrades only the test's own workers.
 * Whatever the test leaves behind, the next one finds no run, no lock and no such node. It fails the test if the
 * referee has recorded a violation.
 */
export async function addGuest(site: Site, name: string, options: Omit<NodeInput, 'name' | 'role'> = {}) {
  await site.lab.addNode(name, { ...options, labels: { guest: 'yes' } });
  onTestFinished(async () => {
    await site.terminate();
    await site.lab.kubectl('delete', 'lease', 'belay', '--namespace=kube-system', '--ignore-not-found');
    if (site.lab.report().nodes.some((node) => node.name === name)) await site.lab.removeNode(name);
    expect(site.lab.report().violations).toEqual([]);
  });
  return (more: { nodes?: object; [key: string]: unknown } = {}) => ({
    talos: 'v1.13.9',
    ...more,
    nodes: { selector: 'guest', ...more.nodes },
  });
}
