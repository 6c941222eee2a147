import { CLAIM_ANNOTATION, type Claim, dropClaimCommand, isCommitted, standingOf } from '../domain/claim.js';
import type { Finding } from '../domain/finding.js';
import { faultsOf } from '../domain/node/readiness.js';
import { blocked, done } from '../domain/outcome.js';
import type { NodeRef } from '../domain/plan.js';
import { isConflict } from '../kubernetes/errors.js';
import { recordEvent } from '../kubernetes/events.js';
import { type ClusterNode, claimOf, listNodes, writeClaim } from '../kubernetes/nodes.js';
import { readStage } from '../talos/boot.js';
import type { Machine } from '../talos/machine.js';
import { defineActivity, type Look } from './activity.js';
import type { Clusters } from './clusters.js';
import { requireLock } from './lock.js';
import { alignInstallImage } from './machine-config.js';
import { requireNode } from './node.js';

type Context = Omit<Look, 'memory'>;

export function claimActivities(clusters: Clusters) {
  return {
    /** Undoes our claim and cordon on a node that is left of its point of no return. Any other claim stays. */
    standDown: defineActivity(clusters, async (look, { name }: NodeRef) => {
      const node = await requireNode(look.cluster, name);
      if (standingOf(claimOf(node)) === 'claimed') await release(look, node, 'UpgradeStopped', 'Belay stood down.');
      return done();
    }),

    /** Marks the point of no return of a node that was drained for its kubelet. */
    commitClaim: defineActivity(clusters, async (look, { name }: NodeRef) => {
      const claim = claimOf(await requireNode(look.cluster, name));
      if (claim && !claim.sent)
        await amendClaim(look, name, claim, { sent: { at: new Date().toISOString(), api: 'config' } });
      return done();
    }),

    /** Returns a verified node to service. The value is a warning, if there is one. */
    releaseNode: defineActivity(clusters, async (look, input: { node: NodeRef; image: string }) => {
      const node = await requireNode(look.cluster, input.node.name);
      const claim = claimOf(node);
      if (claim?.image !== input.image) return done<Finding[]>([]);
      const machine = look.cluster.machine(node);
      const self = { ...input.node, address: node.address };
      const warnings = [
        claim.purpose === 'talos' && (await alignInstallImage(machine, self, claim.image, () => requireLock(look))),
        claim.faults?.length && (await stillNotReady(machine, self)),
      ];
      await release(look, node, 'Upgraded', `Belay verified ${claim.purpose} ${claim.version}.`);
      return done<Finding[]>(warnings.flatMap((warning) => warning || []));
    }),

    /** Blocks on a claim that records a failure, and clears it when an operator answers with `retry`. */
    awaitRetry: defineActivity(clusters, async (look, { name }: NodeRef) => {
      const node = await requireNode(look.cluster, name);
      const failed = claimOf(node)?.failed;
      if (!failed) return done();
      if (look.call.retried !== failed.reason) {
        return blocked({ ...failed, node: name, remedy: `talosctl -n ${node.address} dmesg` });
      }
      await release(look, node, 'UpgradeRetried', 'An operator asked Belay to try again.');
      return done();
    }),

    /** Stands down from every node that allows it. The value lists what is left, with the commands that clear it. */
    sweepClaims: defineActivity(clusters, async (look) => {
      const left: Finding[] = [];
      for (const node of (await listNodes(look.cluster.kubernetes)).nodes) {
        const claim = CLAIM_ANNOTATION in node.annotations ? claimOf(node) : undefined;
        if (claim?.sent || claim?.failed) left.push(leftover(node, claim));
        else if (claim) await release(look, node, 'UpgradeStopped', 'Belay stood down.');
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
  return { reason: 'StillNotReady', message, node: name, remedy: `talosctl -n ${address} get machinestatus -o yaml` };
}

async function release(look: Context, node: ClusterNode, reason: string, message: string): Promise<void> {
  await requireLock(look);
  await writeClaim(look.cluster.kubernetes, node, null, claimOf(node)?.cordoned ? false : undefined);
  recordEvent(look.cluster.kubernetes, node, { reason, message });
}

/**
 * Records what became of the send that `claim` marks, unless the claim has moved on since. What was learnt may be
 * hard to learn again, so an unrelated change to the Node does not make this give up.
 */
export async function amendClaim(look: Context, name: string, claim: Claim, change: Partial<Claim>): Promise<void> {
  for (;;) {
    const [node] = await Promise.all([requireNode(look.cluster, name), requireLock(look)]);
    const current = claimOf(node);
    if (!current || current.sent?.at !== claim.sent?.at) return;
    const uncordon = current.cordoned && change.cordoned === false;
    try {
      await writeClaim(look.cluster.kubernetes, node, { ...current, ...change }, uncordon ? false : undefined);
    } catch (error) {
      if (isConflict(error)) continue;
      throw error;
    }
    if (change.failed) recordEvent(look.cluster.kubernetes, node, { ...change.failed, type: 'Warning' });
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
    remedy: dropClaimCommand(name) + (claim.cordoned ? ` && kubectl uncordon ${name}` : ''),
  };
}
