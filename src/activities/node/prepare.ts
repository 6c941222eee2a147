import { standingOf } from '../../api/claim.js';
import { blockedUntilFixed, done, waiting } from '../../api/outcome.js';
import type { NodeRef, TalosStep } from '../../api/plan.js';
import { claimOf } from '../../kubernetes/nodes.js';
import type { Clusters } from '../../operations/clusters.js';
import { checkCover, findControlPlanes } from '../../operations/cover.js';
import { pinImages } from '../../operations/machine-config.js';
import { renamed, requireNode } from '../../operations/node.js';
import { readBoot } from '../../talos/boot.js';
import { defineActivity } from '../activity.js';
import { requireLock } from '../cluster/lock.js';

export function prepareActivities(clusters: Clusters) {
  return {
    /**
     * Makes sure that a node is still as it was planned, and that the new OS will not move Kubernetes by itself.
     * The value is where the node stands, or `changed` when it has to be planned again.
     */
    prepareNode: defineActivity(clusters, async (context, { step, from }: { step: TalosStep; from: string }) => {
      const node = await requireNode(context.cluster, step.name);
      const claim = claimOf(node);
      const standing = standingOf(claim);
      if (claim?.image === step.image && (standing === 'committed' || standing === 'failed')) return done(standing);

      const machine = context.cluster.machine(node);
      const boot = await readBoot(machine);
      if (boot.nodename && boot.nodename !== node.name) return blockedUntilFixed(renamed(node, boot.nodename));
      const arrived = boot.version === step.version && (!step.schematic || boot.schematic === step.schematic);
      if (!step.image || arrived || boot.version !== from || standing === 'committed') return done('changed');
      if ((await context.cluster.roles.ask(node)) !== step.role) return done('changed');

      await pinImages(context.cluster, machine, { ...node, role: step.role }, () => requireLock(context));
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
