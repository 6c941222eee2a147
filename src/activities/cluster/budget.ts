import type { BudgetQuestion, Room } from '../../api/activities.js';
import type { Finding } from '../../api/finding.js';
import { done, waiting } from '../../api/outcome.js';
import type { Reason } from '../../api/reasons.js';
import { freeSlots, type Unavailable } from '../../domain/budget.js';
import { describeNodeCommand } from '../../domain/commands.js';
import { CLAIM_ANNOTATION } from '../../domain/node/claim.js';
import type { Cluster, Clusters } from '../../operations/clusters.js';
import { defineActivity } from '../activity.js';

const MOST_NAMED = 20;

export function budgetActivities(clusters: Clusters) {
  return {
    awaitRoom: defineActivity(clusters, async ({ cluster }, { budget, ours, skipped }: BudgetQuestion) => {
      const { down, cordoned } = await unavailableWorkers(cluster, [...ours, ...skipped]);
      const free = freeSlots(budget, ours.length, { down, cordoned });
      if (free > 0) return done<Room>({ free, unavailable: [...down, ...cordoned] });

      const cause =
        (reason: Reason, state: string) =>
        (node: string): Finding => ({
          reason,
          message: `${node} is ${state}, which counts against maxUnavailable (${budget}).`,
          node,
          commands: [describeNodeCommand(node)],
        });
      const causes = [
        ...down.map(cause('WorkerDown', 'not Ready')),
        ...cordoned.map(cause('WorkerCordoned', 'cordoned')),
      ];
      return waiting(...causes.slice(0, MOST_NAMED));
    }),
  };
}

export async function unavailableWorkers(cluster: Cluster, except: string[]): Promise<Unavailable> {
  const nodes = await cluster.nodes.all();
  // A Ready node that still shows a claim is one that we have just released: the watch is a moment behind.
  const out = nodes.filter(
    ({ name, ready, cordoned, annotations }) =>
      !except.includes(name) && (!ready || (cordoned && !(CLAIM_ANNOTATION in annotations))),
  );
  const controlPlanes = out.length > 0 ? await cluster.roles.controlPlanes(nodes) : [];
  const workers = out.filter((node) => !controlPlanes.some(({ name }) => name === node.name));
  return {
    down: workers.filter(({ ready }) => !ready).map(({ name }) => name),
    cordoned: workers.filter(({ ready }) => ready).map(({ name }) => name),
  };
}
