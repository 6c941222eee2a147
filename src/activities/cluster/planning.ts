import { isDeepStrictEqual } from 'node:util';
import { type Claim, isCommitted } from '../../api/claim.js';
import { workflowIdOf } from '../../api/cluster-upgrade.js';
import type { Finding } from '../../api/finding.js';
import { done } from '../../api/outcome.js';
import { fold, type PackedStage } from '../../api/packed-stage.js';
import {
  countSteps,
  type NodeRef,
  type Plan,
  type PlanLimits,
  type PreflightScope,
  refOf,
  type Target,
} from '../../api/plan.js';
import type { NodeProgress, StageProgress } from '../../api/progress.js';
import { type Reason } from '../../api/reasons.js';
import {
  type GivenRequest,
  isMapping,
  mergeRequest,
  parseRequest,
  type Request,
  targetOf,
} from '../../domain/request/request.js';
import type { Clusters } from '../../operations/clusters.js';
import { makePlan, type Planned } from '../../operations/plan.js';
import type { ActivitySettings } from '../../operations/settings.js';
import { defineActivity } from '../activity.js';

/** What a run needs of a plan. It plans again after each stage, so only the next one travels in full. */
export interface PlanSummary {
  clusterId: string;
  nodes: NodeProgress[];
  controlPlanes: NodeRef[];
  outline: StageProgress[];
  next?: PackedStage;
  /** Nodes that this run or an earlier one left in flight. */
  adopt: Adoption[];
  partial: boolean;
  problems: Finding[];
  warnings: Finding[];
  /** In a dry run only. */
  plan?: Plan;
}

export interface PlanQuestion {
  request: Request;
  limits: PlanLimits;
  scope: PreflightScope;
}

export interface Adoption {
  node: NodeRef;
  claim: Claim;
}

export interface Amendment {
  given: GivenRequest;
  request: Request;
  target: Target;
  /** The keys whose values differ from before, such as `talos.version`. */
  changed: string[];
}

export function planningActivities(clusters: Clusters, settings: ActivitySettings) {
  return {
    /** Parsing is kept out of the workflow, so that a later schema cannot change how an old history replays. */
    readRequest: async (input: { cluster: string; given?: GivenRequest; patch: unknown }) =>
      amend(input.cluster, input.given, input.patch),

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
    nodes: plan.nodes.map(({ name, role, talos, kubelet }) => ({
      name,
      role,
      talos,
      kubelet,
      step: stepOf(name),
    })),
    controlPlanes: plan.nodes.filter(({ role }) => role === 'controlplane').map(refOf),
    outline: plan.stages.map((stage) => ({ kind: stage.kind, to: stage.to, done: 0, total: countSteps(stage) })),
    next: first && scope === 'path' ? fold(first) : undefined,
    adopt: claims.filter(
      ({ node, claim }) => !claim.failed && !(isCommitted(claim) && limits.skipped.includes(node.name)),
    ),
    partial: plan.leftBehind.length > 0,
    problems: plan.problems,
    warnings: plan.warnings,
    plan: request.dryRun ? plan : undefined,
  };
}

function amend(cluster: string, given: GivenRequest | undefined, patch: unknown): Amendment | { problems: Finding[] } {
  const refuse = (reason: Reason, message: string) => ({ problems: [{ reason, message }] });
  const parsed = parseRequest(mergeRequest(given, patch));
  if (!parsed.ok) return { problems: parsed.problems };

  const { request } = parsed;
  if (request.cluster !== undefined && request.cluster !== cluster) {
    const message = `The request is for ${request.cluster}, whose workflow ID is ${workflowIdOf(request.cluster)}, not ${workflowIdOf(cluster)}.`;
    return refuse('WrongWorkflowId', message);
  }
  const earlier = given && parseRequest(given);
  const before = earlier?.ok ? earlier.request : undefined;
  if (request.dryRun && before && !before.dryRun) {
    return refuse('InvalidRequest', 'A dry run cannot join a real one. Use belay plan instead.');
  }
  const changed = differences(before ?? {}, request).filter((key) => key !== 'cluster');
  return { given: parsed.given, request, target: targetOf(request), changed };
}

function differences(before: unknown, after: unknown, path: string[] = []): string[] {
  if (!isMapping(before) || !isMapping(after)) return isDeepStrictEqual(before, after) ? [] : [path.join('.')];
  return Object.keys({ ...before, ...after }).flatMap((key) => differences(before[key], after[key], [...path, key]));
}
