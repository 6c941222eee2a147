import { Abandoned, catching, Removed, Skipped, Stopped } from '../../runtime/interruptions.js';
import { type Change, isCommitted } from '../record.js';
import type { Run } from '../run.js';
import { runAfterHooks } from '../safeguards/hooks.js';
import { waitFor } from '../waits/wait-for.js';
import { PART_RULES } from './parts.js';
import { type NodeContext, prepare } from './prepare.js';

/**
 * `withdrawn`: the node is as it was, and has another turn. `deferred`: it is no longer as planned. `given-up`: by `skip`,
 * or by an abort.
 */
type NodeResult = 'verified' | 'withdrawn' | 'deferred' | 'removed' | 'given-up';

/**
 * The one sequence for every change to a node, from wherever the record says that it stands:
 *
 *     check → pull → gates → claim and drain → gates again ║ change → verify → release
 *
 * `Parked` and `Fatal` leave the change open as it is. Every other way out closes it, lifts our cordon unless the node is
 * unverified, and runs its after hooks. Without a `context` there is no stage, so a change before `║` is withdrawn.
 */
export async function changeNode(run: Run, change: Change, context?: NodeContext): Promise<void> {
  const { node } = change;
  const result = await takeTurn(run, change, context).catch((error: unknown) => resultOf(run, error));
  run.waits.dropParkedOf(node.name);
  if (result === 'removed') run.record.markRemoved(node.name);
  else if (result !== 'verified' && change.claimed) await standDown(run, change);
  // A roll admits a node again and again until its step has ended, so only a withdrawal may leave it outstanding.
  if (result === 'deferred' || result === 'given-up') run.plan.defer(node.name);
  run.record.close(change, { verified: result === 'verified' });
  await runAfterHooks(run, node.name);
}

async function takeTurn(run: Run, change: Change, context: NodeContext | undefined): Promise<NodeResult> {
  const { record } = run;
  const rules = PART_RULES[change.part];
  if (!isCommitted(change)) {
    if (!context) return 'withdrawn';
    if (!(await prepare(run, change, context))) return 'deferred';
    if (isOvertaken(run, change)) return 'withdrawn';
    // From here the node may take the change, so pause and abort must wait for it.
    record.commit(change, rules.firstPhase);
  }

  if (change.phase !== 'failed') {
    run.health.disturb();
    const verdict = await rules.carryOut(run, change);
    if (verdict === 'verified') return release(run, change);
    if (verdict === 'failed') record.advance(change, { phase: 'failed' });
  }
  if (change.phase === 'failed') await awaitRetry(run, change);
  record.withdraw(change);
  return 'withdrawn';
}

/** A drain is not thrown away for just any new request. A change that has cost nothing yet waits for the next plan. */
function isOvertaken(run: Run, change: Change): boolean {
  return run.isRetargeted(change) || (!change.claimed && (run.plan.isOutdated || run.requests.hasPending));
}

function resultOf(run: Run, error: unknown): NodeResult {
  if (error instanceof Stopped) return 'withdrawn';
  if (error instanceof Removed) return 'removed';
  if (error instanceof Abandoned) run.control.warn(...error.findings);
  else if (!(error instanceof Skipped)) throw error;
  return 'given-up';
}

/** Returns a verified node to service. */
async function release(run: Run, { node, image, claimed }: Change): Promise<NodeResult> {
  if (!claimed || !image) return 'verified';
  const released = waitFor(run, { for: 'release', node: node.name }, (activities, call) =>
    activities.releaseNode(call, { node, image }),
  );
  const warnings = await catching([Removed], released);
  if (warnings) run.control.warn(...warnings);
  else run.record.markRemoved(node.name);
  return 'verified';
}

async function awaitRetry(run: Run, { node }: Change): Promise<void> {
  await waitFor(run, { for: 'retry', node: node.name }, (activities, call) => activities.awaitRetry(call, node));
}

async function standDown(run: Run, { node }: Change): Promise<void> {
  const done = waitFor(run, { for: 'standDown', node: node.name }, (activities, call) =>
    activities.standDown(call, node),
  );
  // What an abort gives up on here is listed by the clean-up.
  await catching([Removed, Abandoned], done);
}
