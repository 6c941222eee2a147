import type { Command } from '../../api/command.js';
import type { Finding } from '../../api/finding.js';
import { blocked, done } from '../../api/outcome.js';
import type { NodeRef } from '../../api/plan.js';
import { claimInstalls } from '../../api/stages.js';
import { kernelLogCommand, kubectl, machineStatusCommand, serviceLogCommand } from '../../domain/commands.js';
import { CLAIM_ANNOTATION, type Claim, dropClaimCommand, isCommitted } from '../../domain/node/claim.js';
import { mayStandDown, unansweredFailure } from '../../domain/node/claim-rules.js';
import { faultsOf } from '../../domain/node/readiness.js';
import { isConflict } from '../../kubernetes/errors.js';
import { recordEvent } from '../../kubernetes/events.js';
import { type ClusterNode, claimOf, listNodes, writeClaim } from '../../kubernetes/nodes.js';
import type { Clusters } from '../../operations/clusters.js';
import { alignInstallImage } from '../../operations/machine-config.js';
import { requireNode } from '../../operations/node.js';
import { readStage } from '../../talos/boot.js';
import type { Machine } from '../../talos/machine.js';
import { type ActivityContext, defineActivity } from '../activity.js';
import { requireLock } from '../cluster/lock.js';

type Context = Omit<ActivityContext, 'memory'>;

export function claimActivities(clusters: Clusters) {
  return {
    standDown: defineActivity(clusters, async (context, { name }: NodeRef) => {
      const node = await requireNode(context.cluster, name);
      if (mayStandDown(claimOf(node))) await release(context, node, 'UpgradeStopped', 'Belay stood down.');
      return done();
    }),

    commitClaim: defineActivity(clusters, async (context, { name }: NodeRef) => {
      const claim = claimOf(await requireNode(context.cluster, name));
      if (claim && !claim.sent)
        await amendClaim(context, name, claim, { sent: { at: new Date().toISOString(), api: 'config' } });
      return done();
    }),

    releaseNode: defineActivity(clusters, async (context, input: { node: NodeRef; image: string }) => {
      const node = await requireNode(context.cluster, input.node.name);
      const claim = claimOf(node);
      if (claim?.image !== input.image) return done<Finding[]>([]);
      const machine = context.cluster.machine(node);
      const self = { ...input.node, address: node.address };
      const warnings = [
        claimInstalls(claim) && (await alignInstallImage(machine, self, claim.image, () => requireLock(context))),
        claim.faults?.length && (await stillNotReady(machine, self)),
      ];
      await release(context, node, 'Upgraded', `Belay verified ${claim.purpose} ${claim.version}.`);
      return done<Finding[]>(warnings.flatMap((warning) => warning || []));
    }),

    awaitRetry: defineActivity(clusters, async (context, { name }: NodeRef) => {
      const node = await requireNode(context.cluster, name);
      const claim = claimOf(node);
      if (!claim?.failed) return done();
      const failed = unansweredFailure(claim, context.call.retried);
      if (failed) {
        const installerLog = failed.reason === 'InstallFailed' ? [serviceLogCommand(node.address, 'machined')] : [];
        return blocked({ ...failed, node: name, commands: [kernelLogCommand(node.address), ...installerLog] });
      }
      await release(context, node, 'UpgradeRetried', 'An operator asked Belay to try again.');
      return done();
    }),

    sweepClaims: defineActivity(clusters, async (context) => {
      const left: Finding[] = [];
      for (const node of (await listNodes(context.cluster.kubernetes)).nodes) {
        const claim = CLAIM_ANNOTATION in node.annotations ? claimOf(node) : undefined;
        if (mayStandDown(claim)) await release(context, node, 'UpgradeStopped', 'Belay stood down.');
        else if (claim) left.push(leftover(node, claim));
      }
      return done(left);
    }),
  };
}

/** A node is forgiven the faults that it had before, but whoever hoped that the upgrade would cure them is told. */
async function stillNotReady(machine: Machine, { name, address }: NodeRef): Promise<Finding | undefined> {
  const faults = faultsOf(await readStage(machine));
  if (faults.length === 0) return undefined;
  const message =
    `${name} is upgraded, and Talos is no more ready than it was before: ${faults.join('; ')}. ` +
    'Until it is, Talos may still go back to the old version.';
  return { reason: 'StillNotReady', message, node: name, commands: [machineStatusCommand(address)] };
}

async function release(context: Context, node: ClusterNode, reason: string, message: string): Promise<void> {
  await requireLock(context);
  await writeClaim(context.cluster.kubernetes, node, null, claimOf(node)?.cordoned ? false : undefined);
  recordEvent(context.cluster.kubernetes, node, { reason, message });
}

/**
 * Records what became of the send that `claim` marks, unless the claim has moved on since. What was learnt may be
 * hard to learn again, so an unrelated change to the Node does not make this give up.
 */
export async function amendClaim(context: Context, name: string, claim: Claim, change: Partial<Claim>): Promise<void> {
  for (;;) {
    const [node] = await Promise.all([requireNode(context.cluster, name), requireLock(context)]);
    const current = claimOf(node);
    if (!current || current.sent?.at !== claim.sent?.at) return;
    const uncordon = current.cordoned && change.cordoned === false;
    try {
      await writeClaim(context.cluster.kubernetes, node, { ...current, ...change }, uncordon ? false : undefined);
    } catch (error) {
      if (isConflict(error)) continue;
      throw error;
    }
    if (change.failed) recordEvent(context.cluster.kubernetes, node, { ...change.failed, type: 'Warning' });
    return;
  }
}

function leftover({ name }: ClusterNode, claim: Claim): Finding {
  const state = isCommitted(claim)
    ? `was sent ${claim.version} and has not been verified. The next run sees it through`
    : `keeps the record that ${claim.image} failed on it. The next run asks before it installs that again`;
  return {
    reason: 'LeftInCluster',
    message: `${name} ${state}.${claim.cordoned ? ' It is still cordoned.' : ''}`,
    node: name,
    commands: [claim.cordoned ? dropClaimAndCordonCommand(name) : dropClaimCommand(name)],
  };
}

/** One command, since a `remedy` holds only one, and must not leave the cordon behind. */
function dropClaimAndCordonCommand(node: string): Command {
  const patch = { metadata: { annotations: { [CLAIM_ANNOTATION]: null } }, spec: { unschedulable: null } };
  return kubectl('Remove the claim and the cordon', 'patch', 'node', node, '-p', JSON.stringify(patch));
}
