import pMap from 'p-map';
import { Trouble } from '../domain/finding.js';
import { blocked, done, waiting } from '../domain/outcome.js';
import type { Component, NodeRef } from '../domain/plan.js';
import { hasLifecycleApi } from '../domain/version.js';
import type { Machine } from '../talos/machine.js';
import { pullImage, pullInstaller } from '../talos/upgrade.js';
import { defineActivity, type Look } from './activity.js';
import type { Clusters } from './clusters.js';
import { noticingRemoval } from './node.js';

export interface Pull {
  node: NodeRef;
  images: Partial<Record<Component | 'installer', string>>;
}

const MOST_NAMED = 10;

export function pullActivities(clusters: Clusters) {
  return {
    /**
     * Pulls on all the nodes at once: only a node can prove that it gets an image, as only it has its registry's
     * credentials. With `ahead`, nodes that do not answer are passed over. The value names those that have pulled.
     */
    pullImages: defineActivity(
      clusters,
      async ({ cluster, signal, memory }: Look<{ pulled: Set<string> }>, input: { pulls: Pull[]; ahead: boolean }) => {
        const pulled = (memory.pulled ??= new Set());
        const due = input.pulls.filter(({ node }) => !pulled.has(node.name));
        const troubles = await pMap(due, async ({ node, images }) => {
          try {
            const pull = () => pullAll(cluster.machine(node), images, signal);
            await (input.ahead ? pull() : noticingRemoval(cluster, node, pull));
            pulled.add(node.name);
            return [];
          } catch (error) {
            if (!(error instanceof Trouble) || signal.aborted) throw error;
            return input.ahead && error.finding.reason === 'Unreachable' ? [] : [error];
          }
        });

        const all = troubles.flat();
        const permanent = all.filter(({ severity }) => severity !== 'transient');
        const findings = (permanent.length > 0 ? permanent : all).slice(0, MOST_NAMED).map(({ finding }) => finding);
        if (permanent.length > 0) return blocked(...findings);
        return all.length > 0 ? waiting(...findings) : done<string[]>([...pulled]);
      },
    ),
  };
}

async function pullAll(machine: Machine, images: Pull['images'], signal: AbortSignal): Promise<void> {
  await pMap(Object.entries(images), async ([use, image]) => {
    if (use === 'installer' && hasLifecycleApi(await machine.version())) await pullInstaller(machine, image, signal);
    else await pullImage(machine, image, use === 'installer' || use === 'kubelet' ? 'system' : 'pod', signal);
  });
}
