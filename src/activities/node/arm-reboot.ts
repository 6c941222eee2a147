import type { Setback } from '../../api/activities.js';
import { done, type Outcome } from '../../api/outcome.js';
import type { Intent } from '../../api/stages.js';
import { armedForReboot, mayArm } from '../../domain/node/arming.js';
import type { Claim } from '../../domain/node/claim.js';
import { originOf } from '../../domain/node/origin.js';
import { getNode, withClaim, writeClaim } from '../../kubernetes/nodes.js';
import type { Clusters } from '../../operations/clusters.js';
import { readRebootFacts } from '../../operations/expectation.js';
import { noticingRemoval, readBooted } from '../../operations/node.js';
import { defineActivity } from '../activity.js';
import { requireLock } from '../cluster/lock.js';

export function armRebootActivities(clusters: Clusters) {
  return {
    /** It sends Talos nothing. `rebootNode` does, for as long as the node is on the boot that this has noted. */
    armReboot: defineActivity(
      clusters,
      async (context, { intent }: { intent: Intent }): Promise<Outcome<Claim | Setback>> => {
        const { cluster, call } = context;
        const found = await getNode(cluster.kubernetes, intent.node.name);
        if (!found) return done('removed');
        const node = withClaim(found);
        const { claim } = node;
        if (claim?.purpose !== 'reboot') return done('changed');
        if (claim.sent) return done(claim);

        const machine = cluster.machine(node);
        const [boot, facts] = await noticingRemoval(cluster, intent.node, () =>
          Promise.all([cluster.boots.read(machine), readRebootFacts(machine, intent.reboot)]),
        );
        const { system } = await noticingRemoval(cluster, intent.node, () => readBooted(cluster, machine, boot.facts));
        if (!mayArm(intent, { ...node, claim }, { ...boot, ...facts, bootId: boot.id })) return done('changed');
        const armed = armedForReboot({ ...claim, ...originOf(claim, node, boot, system) }, call.run, facts);
        await requireLock(context);
        await writeClaim(cluster.kubernetes, node, armed);
        return done(armed);
      },
    ),
  };
}
