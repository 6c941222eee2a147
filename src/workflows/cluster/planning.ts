import { condition } from '@temporalio/workflow';
import type { PlanSummary } from '../../api/activities.js';
import { blockedUntilFixed } from '../../api/outcome.js';
import { type PackedStage, unpackSteps } from '../../api/stages.js';
import { Fatal, Parked } from '../runtime/interruptions.js';
import { adoptClaims } from './node/open-changes.js';
import type { Run } from './run.js';
import { runOwedNodeHooks } from './safeguards/hooks.js';
import { waitFor } from './waits/wait-for.js';

/** A stage is rolled again for nodes that joined meanwhile, but only this often. */
const MOST_PASSES = 3;

/** Reads every node, and plans from that alone. No stage begins while the record has a change that is still open. */
export async function planAfresh(run: Run): Promise<void> {
  const { plan, record, requests } = run;
  run.checkpoint();
  const summary = await readCluster(run);
  // A plan for a target that may be about to change is not worth starting on, or ending with.
  await condition(() => !requests.hasPending || run.windingDown);
  run.checkpoint();

  plan.read(summary, requests.generation, record.counts);
  record.forgetRemovals();
  run.control.warn(...summary.warnings.filter(({ message }) => !plan.warnings.some((old) => old.message === message)));
  adoptClaims(run, summary);
  const isLastCheck = !summary.next && record.open.length === 0 && run.health.isDue(run.request);
  const lastCheck = isLastCheck ? run.waits.find({ for: 'health' }) : undefined;
  run.waits.dropParked((wait) => (wait.node === undefined ? wait !== lastCheck : !record.openOn(wait.node)));
  await runOwedNodeHooks(run);
  run.checkpoint();

  const next = record.open.length === 0 ? summary.next : undefined;
  if (next && plan.passesOf(next) >= MOST_PASSES) leaveForAnotherRun(run, next);
  plan.follow(next);
}

/** A problem that has come up during the run blocks it. Open changes are seen through whatever else is wrong. */
function readCluster(run: Run): Promise<PlanSummary> {
  return waitFor(run, { for: 'plan' }, async (activities, call) => {
    const outcome = await activities.planUpgrade(call, { request: run.request, limits: run.limits, scope: 'path' });
    if (outcome.kind !== 'done' || outcome.value.claims.length > 0 || run.record.open.length > 0) return outcome;
    return outcome.value.problems.length > 0 ? blockedUntilFixed(...outcome.value.problems) : outcome;
  });
}

function leaveForAnotherRun(run: Run, { kind, to, steps }: PackedStage): never {
  const message = `Nodes are still behind ${kind} ${to} after ${MOST_PASSES} passes.`;
  const nodes = unpackSteps(steps).map(({ node }) => node.name);
  if (nodes.every((node) => run.record.isSkipped(node))) throw new Fatal([{ reason: 'NotConverging', message }]);
  run.control.warn({ reason: 'ClusterKeepsChanging', message: `${message} They are left for another run.` });
  for (const node of nodes) run.record.skipNode(node);
  run.plan.ignoreNewNodes();
  throw new Parked();
}
