import { distinct } from '../api/finding.js';
import type { Plan, PlanLimits, PreflightScope } from '../api/plan.js';
import type { Observation } from '../domain/observation.js';
import { plan } from '../domain/planner/plan.js';
import { bound } from '../domain/preflight/bound.js';
import type { Request } from '../domain/request/request.js';
import type { Cluster } from './clusters.js';
import { observe } from './observe.js';
import { preflight } from './preflight/preflight.js';
import type { ActivitySettings } from './settings.js';

export interface Planned {
  plan: Plan;
  observation: Observation;
}

/** Reads the cluster and plans. It changes nothing, and throws a `Trouble` when the cluster cannot be read. */
export async function makePlan(
  cluster: Cluster,
  settings: ActivitySettings,
  request: Request,
  limits: PlanLimits,
  scope: PreflightScope,
): Promise<Planned> {
  const reading = await observe(cluster, scope, settings.hostNode);
  const path = plan(reading.observation, request, limits);
  const checked = await preflight({ cluster, reading, plan: path, request }, scope);
  const unreadableClaims = reading.unreadableClaims.filter(({ node = '' }) => !limits.skipped.includes(node));
  const problems = distinct(path.problems, unreadableClaims, checked.problems);
  const warnings = [...path.warnings, ...checked.warnings].filter(
    (warning) => !problems.some(({ message }) => message === warning.message),
  );
  return {
    plan: { ...path, problems: bound(problems), warnings: bound(warnings) },
    observation: reading.observation,
  };
}
