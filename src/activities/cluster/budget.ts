import type { BudgetQuestion, Room } from '../../api/activities.js';
import type { Finding } from '../../api/finding.js';
import { done, waiting } from '../../api/outcome.js';
import type { Reason } from '../../api/reasons.js';
import { freeSlots } from '../../domain/budget.js';
import { describeNodeCommand } from '../../domain/commands.js';
import type { Clusters } from '../../operations/clusters.js';
import { suspectsOf, unavailableWorkers } from '../../operations/watch.js';
import { defineActivity } from '../activity.js';

const MOST_NAMED = 20;

export function budgetActivities(clusters: Clusters) {
  return {
    awaitRoom: defineActivity(
      clusters,
      async ({ cluster, call }, { budget, controlPlanes, ours, skipped }: BudgetQuestion) => {
        const suspects = await suspectsOf(cluster, call.run, controlPlanes);
        if (budget === undefined) return done<Room>({ free: 1, unavailable: [], suspects });
        const { down, cordoned } = await unavailableWorkers(cluster, [...ours, ...skipped]);
        const free = freeSlots(budget, ours.length, { down, cordoned });
        if (free > 0) return done<Room>({ free, unavailable: [...down, ...cordoned], suspects });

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
      },
    ),
  };
}
