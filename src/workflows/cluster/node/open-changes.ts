import type { ClaimedNode, PlanSummary } from '../../../api/activities.js';
import { CLAIMED_FOR, isSameStage, unpackSteps } from '../../../api/stages.js';
import { Fatal } from '../../runtime/interruptions.js';
import type { Change } from '../record.js';
import type { Run } from '../run.js';
import { PART_RULES } from './parts.js';
import { changeNode } from './sequence.js';

/** Brings the record in line with the claims that a plan has found, whoever wrote them and whatever their target. */
export function adoptClaims(run: Run, summary: PlanSummary): void {
  const { record } = run;
  // A plan that is refused takes the place of nothing.
  for (const change of summary.problems.length === 0 ? record.open : []) {
    if (isFailureMoot(run, change, summary)) record.withdraw(change);
    else if (isSuperseded(run, change, summary)) record.close(change, { verified: false });
  }
  for (const claimed of summary.claims) if (!record.openOn(claimed.node.name)) adopt(run, claimed);
}

/** A failed install stops counting when the plan has other ideas for its node. */
function isFailureMoot(run: Run, change: Change, { claims }: PlanSummary): boolean {
  return (
    change.phase === 'failed' && isPlanned(run, change) && !claims.some(({ node }) => node.name === change.node.name)
  );
}

/** A request for another image is the way out of one that does not work. Nothing else in a request is. */
function isSuperseded(run: Run, change: Change, { next, outline }: PlanSummary): boolean {
  const { node, part, stage, claimed } = change;
  if (claimed) return false;
  const successor =
    next && unpackSteps(next.steps).find((step) => step.node.name === node.name && step.part === part)?.image;
  if (next && isSameStage(next, stage)) return successor !== undefined && successor !== change.image;
  const isStageDropped = run.isRetargeted(change) && !outline.some((planned) => isSameStage(planned, stage));
  return isStageDropped && (successor !== undefined || isPlanned(run, change));
}

/** Whether the plan answers for the node: it is neither deleted nor left out. */
function isPlanned({ plan }: Run, { node }: Change): boolean {
  const step = plan.node(node.name)?.step;
  return step === 'pending' || step === 'done';
}

function adopt({ plan, record }: Run, { node, claim }: ClaimedNode): void {
  const { version, image, schematic } = claim;
  const { part, kind } = CLAIMED_FOR[claim.purpose];
  const rules = PART_RULES[part];
  const phase = claim.failed ? 'failed' : claim.sent ? rules.firstPhase : 'preparing';
  const from = claim.from ?? rules.versionOn(plan.node(node.name));
  const stage = { kind, to: version };
  record.begin({ node, part, version, image, schematic }, { stage, from, phase, claimed: true, takesSlot: false });
}

/**
 * Ends every open change, outside any stage: those past their point of no return are seen through, and the others
 * withdrawn. What their nodes need after that is for the next plan to say.
 */
export async function finishOpenChanges(run: Run): Promise<void> {
  const finish = (change: Change) =>
    changeNode(run, change).catch((error: unknown) => {
      if (error instanceof Fatal) run.control.fail(error.findings);
      throw error;
    });
  const { open } = run.record;
  const workers = open.filter(({ node }) => node.role === 'worker');
  // Two control planes could each find cover in the other at the same moment, so they take turns.
  const inTurn = async (changes: Change[]) => {
    for (const change of changes) await finish(change);
  };
  const ends = await Promise.allSettled([
    inTurn(open.filter((change) => !workers.includes(change))),
    ...workers.map(finish),
  ]);
  for (const end of ends) if (end.status === 'rejected') throw end.reason;
}
