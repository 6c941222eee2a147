import { blockedUntilFixed, done, waiting } from '../../api/outcome.js';
import type { NodeRef } from '../../api/plan.js';
import { type Intent, isReboot } from '../../api/stages.js';
import { allowsStep, isStillWanted } from '../../domain/node/expectation.js';
import { withClaim } from '../../kubernetes/nodes.js';
import { activeTupprUpgrades } from '../../kubernetes/tuppr.js';
import type { Clusters } from '../../operations/clusters.js';
import { checkCover, findControlPlanes } from '../../operations/cover.js';
import { readRebootFacts } from '../../operations/expectation.js';
import { activeConfig, pinImages } from '../../operations/machine-config.js';
import { renamed, requireNode } from '../../operations/node.js';
import { defineActivity } from '../activity.js';
import { requireLock } from '../cluster/lock.js';

export function prepareActivities(clusters: Clusters) {
  return {
    prepareNode: defineActivity(clusters, async (context, intent: Intent) => {
      const node = withClaim(await requireNode(context.cluster, intent.node.name));
      if (!isStillWanted(intent, node)) return done('changed');

      // tuppr knows nothing of the lock, and may have woken since that was taken.
      const rivals = await activeTupprUpgrades(context.cluster.kubernetes);
      if (rivals.length > 0) return waiting(...rivals);

      const machine = context.cluster.machine(node);
      const boot = await context.cluster.boots.read(machine);
      if (boot.nodename && boot.nodename !== node.name) return blockedUntilFixed(renamed(node, boot.nodename));
      const { role } = boot;
      context.cluster.roles.note(node, role);
      const facts = await readRebootFacts(machine, intent.reboot);
      if (!allowsStep(intent, node, { ...boot, ...facts, bootId: boot.id })) return done('changed');

      if (!isReboot(intent)) await pinImages(context.cluster, machine, { ...node, role }, () => requireLock(context));
      return done('ready');
    }),

    reachNode: defineActivity(clusters, async ({ cluster }, { name }: NodeRef) => {
      await activeConfig(cluster.machine(await requireNode(cluster, name)));
      return done();
    }),

    awaitCover: defineActivity(clusters, async ({ cluster }, input: { node: NodeRef; allowQuorumLoss: boolean }) => {
      const causes = [
        ...(await activeTupprUpgrades(cluster.kubernetes)),
        ...(await checkCover(cluster, input.node, await findControlPlanes(cluster), input.allowQuorumLoss)),
      ];
      return causes.length > 0 ? waiting(...causes) : done();
    }),
  };
}
