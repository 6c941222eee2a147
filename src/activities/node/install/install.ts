import type { RebootOptions } from '../../../api/activities.js';
import { done } from '../../../api/outcome.js';
import { claimInstalls } from '../../../api/stages.js';
import type { Claim } from '../../../domain/node/claim.js';
import { presumedSent } from '../../../domain/node/claim-rules.js';
import { readLastUpgrade } from '../../../domain/node/last-upgrade.js';
import { measureOf } from '../../../domain/node/origin.js';
import { chooseUpgradeCall } from '../../../domain/node/upgrade-call.js';
import { claimOf, getNode } from '../../../kubernetes/nodes.js';
import type { Clusters } from '../../../operations/clusters.js';
import { noticingRemoval, readBooted } from '../../../operations/node.js';
import { LongCalls } from '../../../talos/long-calls.js';
import { defineActivity } from '../../activity.js';
import { amendClaim } from '../claims.js';
import { type Attempt, type Context, type Installation, keyOf, pulling, type Reply } from './attempt.js';
import { follow, recover } from './follow.js';
import { pull, send } from './send.js';

export function installActivities(clusters: Clusters) {
  const calls = new LongCalls<Reply>();
  return {
    installNode: defineActivity(clusters, async (context: Context, options: RebootOptions & { claim?: Claim }) => {
      const { node: ref } = options.intent;
      const node = await getNode(context.cluster.kubernetes, ref.name);
      const { name, address } = node ?? ref;
      const attempt = { context, node, name, address, machine: context.cluster.machine(node ?? ref), options, calls };
      return noticingRemoval(context.cluster, ref, () => goOn(attempt, options.claim));
    }),
  };
}

async function goOn(attempt: Attempt, remembered: Claim | undefined): Promise<Installation> {
  let claim = attempt.node && claimOf(attempt.node);
  if (!claim && remembered) {
    claim = await restore(attempt, remembered);
    if (!claim) return pulling(attempt);
  }
  if (!claim || !claimInstalls(claim)) return done('changed');
  if (claim.failed || claim.installed) return done(claim);
  if (!claim.sent) return send(attempt, claim);
  const call = attempt.calls.find(keyOf(attempt, claim));
  return call ? follow(attempt, claim, call) : ((await recover(attempt, claim)) ?? send(attempt, claim));
}

/** Puts back a claim that has gone missing. Returns nothing while the image's name in the node's store is awaited. */
async function restore(attempt: Attempt, remembered: Claim): Promise<Claim | undefined> {
  const { bootId, version, system, installer } = await readBooted(attempt.context.cluster, attempt.machine);
  const { api } = chooseUpgradeCall(version, system.kernelArgs, attempt.options);
  const { from } = attempt.options.intent;
  const isSameBoot = bootId === remembered.bootId;
  const pulled = isSameBoot ? await pull(attempt, remembered.image, api, system) : { value: undefined };
  if (!pulled) return undefined;
  const note = readLastUpgrade(attempt.node?.annotations ?? {});
  const noted = note?.to.installer === remembered.image ? note.from.installer : undefined;
  const claim = {
    from,
    before: isSameBoot ? measureOf(system, remembered.purpose) : undefined,
    fromImage: isSameBoot ? installer : noted,
    seal: isSameBoot ? system.sealOf?.(attempt.name, installer) : note?.seal,
    ...(remembered.purpose === 'revert' && { earlierNote: JSON.stringify(note) }),
    ...presumedSent(remembered, { api, storedAs: pulled.value }),
  };
  return amendClaim(attempt.context, attempt.name, claim, {});
}
