import { blockedUntilFixed, done, waiting } from '../../api/outcome.js';
import type { NodeRef } from '../../api/plan.js';
import type { Step } from '../../api/stages.js';
import { runsAsPlanned, standsInTheWay } from '../../domain/node/claim-rules.js';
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
    prepareNode: defineActivity(clusters, async (context, step: Step & { from?: string }) => {
      const node = await requireNode(context.cluster, step.node.name);
      if (standsInTheWay(claimOf(node), step.image)) return done('changed');

      const machine = context.cluster.machine(node);
      const boot = await readBoot(machine);
      if (boot.nodename && boot.nodename !== node.name) return blockedUntilFixed(renamed(node, boot.nodename));
      const { role } = step.node;
      if (!runsAsPlanned(boot, step) || (await context.cluster.roles.ask(node)) !== role) return done('changed');

      await pinImages(context.cluster, machine, { ...node, role }, () => requireLock(context));
      return done('ready');
    }),

    reachNode: defineActivity(clusters, async ({ cluster }, { name }: NodeRef) => {
      await cluster.machine(await requireNode(cluster, name)).version();
      return done();
    }),

    awaitCover: defineActivity(clusters, async ({ cluster }, input: { node: NodeRef; allowQuorumLoss: boolean }) => {
      const causes = await checkCover(cluster, input.node, await findControlPlanes(cluster), input.allowQuorumLoss);
      return causes.length > 0 ? waiting(...causes) : done();
    }),
  };
}
