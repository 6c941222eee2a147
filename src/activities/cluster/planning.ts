import type { ClaimedNode, PlanQuestion, PlanSummary } from '../../api/activities.js';
import { done } from '../../api/outcome.js';
import { type Plan, type PlanLimits, refOf, type Stage } from '../../api/plan.js';
import { countSteps, type PackedStage, packSteps, workOf } from '../../api/stages.js';
import { isCommitted } from '../../domain/node/claim.js';
import type { Clusters } from '../../operations/clusters.js';
import { makePlan, type Planned } from '../../operations/plan.js';
import type { ActivitySettings } from '../../operations/settings.js';
import { defineActivity } from '../activity.js';

export function planningActivities(clusters: Clusters, settings: ActivitySettings) {
  return {
    planUpgrade: defineActivity(clusters, async ({ cluster }, question: PlanQuestion) => {
      const { request, limits, scope } = question;
      return done(summarisePlan(await makePlan(cluster, settings, request, limits, scope), question));
    }),
  };
}

export function summarisePlan({ plan, claims }: Planned, { request, limits, scope }: PlanQuestion): PlanSummary {
  const [first] = plan.stages;
  const planned = new Set(plan.stages.flatMap((stage) => stage.nodes.map(({ name }) => name)));
  const behind = new Set([...plan.leftBehind, ...limits.skipped]);
  const stepOf = (name: string) => (behind.has(name) ? 'skipped' : planned.has(name) ? 'pending' : 'done');
  return {
    clusterId: plan.clusterId,
    nodes: plan.nodes.map(({ name, role, talos, kubelet }) => ({ name, role, talos, kubelet, step: stepOf(name) })),
    controlPlanes: plan.nodes.filter(({ role }) => role === 'controlplane').map(refOf),
    outline: plan.stages.map((stage) => ({ kind: stage.kind, to: stage.to, total: countSteps(stage) })),
    next: first && scope === 'path' ? packStage(first) : undefined,
    claims: claims.filter((claimed) => needsAttention(claimed, plan, limits)),
    partial: plan.leftBehind.length > 0,
    problems: plan.problems,
    warnings: plan.warnings,
    plan: request.dryRun ? plan : undefined,
  };
}

function packStage(stage: Stage): PackedStage {
  const { steps, ...work } = workOf(stage);
  return { kind: stage.kind, to: stage.to, ...work, steps: packSteps(steps) };
}

/** A failure counts only while the plan would install the same image again, and a skipped node is left as it is. */
function needsAttention({ node: { name }, claim }: ClaimedNode, { stages }: Plan, { skipped }: PlanLimits): boolean {
  if (!claim.failed) return !(isCommitted(claim) && skipped.includes(name));
  // A node that cannot be read has no image yet.
  return stages.some((stage) =>
    workOf(stage).steps.some(
      ({ node, version, image }) => node.name === name && (image ? image === claim.image : version === claim.version),
    ),
  );
}
