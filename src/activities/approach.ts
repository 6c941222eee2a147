import { standingOf } from '../domain/claim.js';
import { blockedUntilFixed, done, waiting } from '../domain/outcome.js';
import type { NodeRef, TalosStep } from '../domain/plan.js';
import { claimOf } from '../kubernetes/nodes.js';
import { readBoot } from '../talos/boot.js';
import { defineActivity } from './activity.js';
import type { Clusters } from './clusters.js';
import { checkCover, findControlPlanes } from './control-plane-gate.js';
import { requireLock } from './lock.js';
import { pinImages } from './machine-config.js';
import { renamed, requireNode } from './node.js';

export function approachActivities(clusters: Clusters) {
  return {
    /**
     * Makes sure that a node is still as it was planned, and that the new OS will not move Kubernetes by itself.
     * The value is where the node stands, or `changed` when it has to be planned again.
     */
    prepareNode: defineActivity(clusters, async (look, { step, from }: { step: TalosStep; from: string }) => {
      const node = await requireNode(look.cluster, step.name);
      const claim = claimOf(node);
      const standing = standingOf(claim);
      if (claim?.image === step.image && (standing === 'committed' || standing === 'failed')) return done(standing);

      const machine = look.cluster.machine(node);
      const boot = await readBoot(machine);
      if (boot.nodename && boot.nodename !== node.name) return blockedUntilFixed(renamed(node, boot.nodename));
      const arrived = boot.version === step.version && (!step.schematic || boot.schematic === step.schematic);
      if (!step.image || arrived || boot.version !== from || standing === 'committed') return done('changed');
      if ((await look.cluster.roles.ask(node)) !== step.role) return done('changed');

      await pinImages(look.cluster, machine, { ...node, role: step.role }, () => requireLock(look));
      return done('ready');
    }),

    reachNode: defineActivity(clusters, async ({ cluster }, { name }: NodeRef) => {
      await cluster.machine(await requireNode(cluster, name)).version();
      return done();
    }),

    awaitEtcd: defineActivity(clusters, async ({ cluster }, input: { node: NodeRef; allowQuorumLoss: boolean }) => {
      const causes = await checkCover(cluster, input.node, await findControlPlanes(cluster), input.allowQuorumLoss);
      return causes.length > 0 ? waiting(...causes) : done();
    }),
  };
}
