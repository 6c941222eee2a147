import type { PlanQuestion } from '../../api/activities.js';
import { done } from '../../api/outcome.js';
import { summarise } from '../../domain/planner/summary.js';
import type { Clusters } from '../../operations/clusters.js';
import { makePlan } from '../../operations/plan.js';
import type { ActivitySettings } from '../../operations/settings.js';
import { defineActivity } from '../activity.js';

export function planningActivities(clusters: Clusters, settings: ActivitySettings) {
  return {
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
