import type { PlanQuestion } from '../../api/activities.js';
import { blocked, done } from '../../api/outcome.js';
import { LIST_CONTEXTS } from '../../domain/commands.js';
import { summarise } from '../../domain/planner/summary.js';
import type { Clusters } from '../../operations/clusters.js';
import { makePlan } from '../../operations/plan.js';
import type { ActivitySettings } from '../../operations/settings.js';
import { defineActivity } from '../activity.js';

export function planningActivities(clusters: Clusters, settings: ActivitySettings) {
  return {
    identifyCluster: defineActivity(clusters, async ({ cluster }, identity: string) => {
      if (identity === cluster.identity) return done();
      const message =
        `The worker knows another cluster as ${cluster.name} than the sender's talosconfig does. ` +
        'Name the Temporal or the task queue of the right worker, or run one of your own with another --embedded-port.';
      return blocked({ reason: 'WrongCluster', message, commands: [LIST_CONTEXTS] });
    }),

    planUpgrade: defineActivity(clusters, async ({ cluster }, question: PlanQuestion) => {
      const { plan, observation } = await makePlan(
        cluster,
        settings,
        question.request,
        question.limits,
        question.scope,
      );
      return done(summarise(plan, observation, question));
    }),
  };
}
