import type { Setback } from '../../api/activities.js';
import type { Reason } from '../../api/reasons.js';
import type { Step } from '../../api/stages.js';
import { claimInstalls } from '../../api/stages.js';
import type { Boot } from './boot.js';
import { type Claim, isCommitted, type Purpose } from './claim.js';

/** Whether a boot runs the version, and the schematic if one is known, that a step or a claim is for. */
export function hasArrived(
  boot: Pick<Boot, 'version' | 'schematic'>,
  to: Pick<Step, 'version' | 'schematic'>,
): boolean {
  return boot.version === to.version && (!to.schematic || boot.schematic === to.schematic);
}

/** Whether a claim must be dealt with before a step may install `image`. The next plan has the run adopt it. */
export function standsInTheWay(claim: Claim | undefined, image: string | undefined): boolean {
  return isCommitted(claim) || (claim?.failed !== undefined && claim.image === image);
}

/** Whether a node still runs the version that its step was planned `from`, and not yet what the step is for. */
export function runsAsPlanned(boot: Pick<Boot, 'version' | 'schematic'>, step: Step & { from?: string }): boolean {
  return boot.version === step.from && !hasArrived(boot, step);
}

/** Whether a drain goes on under the claim that the node has. One that was sent is never replaced. */
export function servesFor(claim: Claim | undefined, to: Purpose): claim is Claim {
  return claim !== undefined && !claim.failed && (claim.sent !== undefined || claim.image === to.image);
}

/** A cordon is ours to lift only if we set it, now or under the claim that this one replaces. */
export function newClaim(
  to: Purpose,
  node: { claim?: Claim; cordoned: boolean; bootId: string },
  { run, cordon }: { run: string; cordon: boolean },
): Claim {
  const cordoned = (node.claim?.cordoned ?? false) || (cordon && !node.cordoned);
  return { format: 1, run, at: new Date().toISOString(), ...to, bootId: node.bootId, cordoned };
}

/** The claim under which an install goes on, or why none does. */
export function claimToInstall(claim: Claim | undefined): Claim | Setback {
  if (!claim || !claimInstalls(claim)) return 'unclaimed';
  return claim.failed ? 'failed' : claim;
}

/** A node whose install failed runs its old version, so it goes back into service. Its claim keeps the cause. */
export function failing(failed: NonNullable<Claim['failed']>): Partial<Claim> {
  return { failed, cordoned: false };
}

/** Only a claim that is left of the point of no return may be taken off a node that is not verified. */
export function mayStandDown(claim: Claim | undefined): boolean {
  return claim !== undefined && !claim.sent && !claim.failed;
}

/** The failure that a claim records, unless it is the very one that an operator has answered with `retry`. */
export function unansweredFailure(claim: Claim | undefined, retried: Reason | undefined): Claim['failed'] {
  return claim?.failed?.reason === retried ? undefined : claim?.failed;
}
