import type { Held, Release } from '../../api/activities.js';
import type { Finding } from '../../api/finding.js';
import { blocked, done } from '../../api/outcome.js';
import type { NodeRef } from '../../api/plan.js';
import { claimInstalls } from '../../api/stages.js';
import { kernelLogCommand, machineStatusCommand, serviceLogCommand } from '../../domain/commands.js';
import { type Claim, type Failure, isCommitted } from '../../domain/node/claim.js';
import { describePurpose, mayStandDown, ownsCordon, removalOfClaim } from '../../domain/node/claim-rules.js';
import {
  type LastUpgrade,
  lastUpgradeOf,
  latestIn,
  readLastUpgrade,
  verifiedBy,
} from '../../domain/node/last-upgrade.js';
import { faultsOf } from '../../domain/node/readiness.js';
import { believesClaim } from '../../domain/trust/images.js';
import { isConflict } from '../../kubernetes/errors.js';
import { recordEvent } from '../../kubernetes/events.js';
import { type ClusterNode, claimOf, getNode, withClaim, writeClaim } from '../../kubernetes/nodes.js';
import type { Clusters } from '../../operations/clusters.js';
import { alignInstallImage, installImageBehind } from '../../operations/machine-config.js';
import { readBooted, requireNode } from '../../operations/node.js';
import { requireTrustedImage } from '../../operations/trust.js';
import { readStage } from '../../talos/boot.js';
import { isUnreachable } from '../../talos/errors.js';
import type { Machine } from '../../talos/machine.js';
import { defineActivity, type StepContext } from '../activity.js';
import { requireLock } from '../cluster/lock.js';

export const STOOD_DOWN = { reason: 'UpgradeStopped', message: 'Belay stood down.' };

export function claimActivities(clusters: Clusters) {
  return {
    standDown: defineActivity(clusters, async (context, input: Held & { replaced?: Claim }) => {
      const {
        node: { name },
        claim: remembered,
        replaced,
      } = input;
      const node = withClaim(await requireNode(context.cluster, name));
      // A node that is given up past its point of no return must keep its claim, for the next run.
      if (!node.claim && remembered && isCommitted(remembered)) await amendClaim(context, name, remembered, {});
      else if (replaced && (!node.claim || mayStandDown(node))) return done(await putBack(context, node, replaced));
      else if (mayStandDown(node)) await release(context, node, STOOD_DOWN);
      else return done<Finding[]>([]);
      return done(removalOfClaim(node));
    }),

    releaseNode: defineActivity(clusters, async (context, input: Release) => {
      const node = withClaim(await requireNode(context.cluster, input.node.name));
      const claim = node.claim ?? input.claim;
      const note = claim?.version === node.talos ? lastUpgradeOf(claim) : undefined;
      const written = readLastUpgrade(node.annotations);
      const isNoted = !note || (written !== undefined && latestIn(written).verifiedAt !== undefined);
      const isReleased = !node.claim && !node.hasOurCordon && isNoted;
      if (claim?.image !== input.image || isReleased) return done<Finding[]>([]);

      const machine = context.cluster.machine(node);
      const self = { ...input.node, address: node.address };
      const runsInstaller = claimInstalls(claim) && claim.version === node.talos;
      const warnings = [
        runsInstaller && (await nameInConfig(context, node, { ...input, node: self })),
        claim.faults?.length && (await stillNotReady(machine, self)),
      ];
      const verified = note && verifiedBy(context.call.run, note, input.tookMs);
      const message = `Belay verified ${describePurpose(claim)}.`;
      await release(context, node, { reason: 'Upgraded', message }, verified);
      return done<Finding[]>([...warnings.flatMap((warning) => warning || []), ...removalOfClaim(node)]);
    }),

    awaitRetry: defineActivity(clusters, async (context, input: Held & { failure?: Failure }) => {
      const node = withClaim(await requireNode(context.cluster, input.node.name));
      const failure = input.failure ?? node.claim?.failed;
      if (failure && failure.reason !== context.call.retried) {
        if (input.claim && !node.claim) await amendClaim(context, node.name, input.claim, {});
        const installerLog = failure.reason === 'InstallFailed' ? [serviceLogCommand(node.address, 'machined')] : [];
        return blocked({ ...failure, node: node.name, commands: [kernelLogCommand(node.address), ...installerLog] });
      }
      const message = 'An operator asked Belay to try again.';
      if (node.claim?.failed) await release(context, node, { reason: 'UpgradeRetried', message });
      return done();
    }),
  };
}

/** The next upgrade takes its repository from the machine config, so writing an installer there chooses code too. */
async function nameInConfig(context: StepContext, node: ClusterNode, { node: self, image, adoptedUnder }: Release) {
  const { cluster } = context;
  const machine = cluster.machine(node);
  const leave = (cause: string) => installImageBehind(self, image, cause);
  if (claimOf(node)?.regressed) return leave('The node regressed with that installer, and may run another by now.');
  if (adoptedUnder) {
    const { system } = await readBooted(cluster, machine);
    if (!believesClaim({ ...node, machine: system }, image, adoptedUnder))
      return leave('Only its claim names that installer.');
  }
  // The node is verified, so a refusal here is only a warning.
  return alignInstallImage(machine, self, image, async () => {
    await requireTrustedImage(cluster, self, 'installer', image);
    await requireLock(context);
  });
}

/** A node is forgiven the faults that it had before, but whoever hoped that the upgrade would cure them is told. */
async function stillNotReady(machine: Machine, { name, address }: NodeRef): Promise<Finding | undefined> {
  // One that has gone down since is for the next gate to notice.
  const faults = await readStage(machine).then(faultsOf, (error: unknown) =>
    isUnreachable(error) ? [] : Promise.reject(error),
  );
  if (faults.length === 0) return undefined;
  const message =
    `${name} is upgraded, and Talos is no more ready than it was before: ${faults.join('; ')}. ` +
    'Until it is, Talos may still go back to the old version.';
  return { reason: 'StillNotReady', message, node: name, commands: [machineStatusCommand(address)] };
}

/** The node still runs an image that was never verified, and only the claim for that tells a later run so. */
async function putBack(context: StepContext, node: ClusterNode, replaced: Claim): Promise<Finding[]> {
  await requireLock(context);
  const cordon = ownsCordon(withClaim(node)) ? false : undefined;
  await writeClaim(context.cluster.kubernetes, node, { ...replaced, cordoned: false }, cordon);
  recordEvent(context.cluster.kubernetes, node, STOOD_DOWN);
  return [];
}

/** Takes our claim and our cordon off a Node. */
export async function release(
  context: StepContext,
  node: ClusterNode,
  event: { reason: string; message: string },
  note?: LastUpgrade,
): Promise<void> {
  await requireLock(context);
  const claimed = withClaim(node);
  const cordon = ownsCordon(claimed) ? false : undefined;
  await writeClaim(context.cluster.kubernetes, node, claimed.claim?.setAside ?? null, cordon, note);
  recordEvent(context.cluster.kubernetes, node, event);
}

/**
 * Records what became of the send that `claim` marks, unless the claim has moved on since. What was learnt may be
 * hard to learn again, so an unrelated change to the Node does not make this give up, and a claim that someone has
 * removed is put back. Returns the claim as the run should remember it.
 */
export async function amendClaim(
  context: StepContext,
  name: string,
  claim: Claim,
  change: Partial<Claim>,
): Promise<Claim> {
  const { kubernetes } = context.cluster;
  for (;;) {
    const [node] = await Promise.all([getNode(kubernetes, name), requireLock(context)]);
    const current = node && (claimOf(node) ?? { ...claim, cordoned: node.hasOurCordon, restored: true });
    if (!node || !current || current.sent?.at !== claim.sent?.at) return { ...claim, ...change };
    const uncordon = current.cordoned && change.cordoned === false;
    try {
      await writeClaim(kubernetes, node, { ...current, ...change }, uncordon ? false : undefined);
    } catch (error) {
      if (isConflict(error)) continue;
      throw error;
    }
    if (change.failed) recordEvent(kubernetes, node, { ...change.failed, type: 'Warning' });
    return { ...current, ...change };
  }
}
