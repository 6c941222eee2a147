import type { RebootOptions } from '../../api/activities.js';
import type { Finding } from '../../api/finding.js';
import type { Claim } from '../../domain/node/claim.js';
import { isIdle } from '../../domain/node/readiness.js';
import type { ClusterNode } from '../../kubernetes/nodes.js';
import { checkCover, findControlPlanes } from '../../operations/cover.js';
import { readStage } from '../../talos/boot.js';
import { readRole } from '../../talos/system.js';
import type { StepContext } from '../activity.js';
import { clearNode } from './clear-node.js';

/**
 * How long a reading may be acted on. An attempt that timed out may still be alive, so its successor waits this long
 * before it concludes that a call was never sent. It must stay below the activities' heartbeat timeout.
 */
export const SEND_WINDOW_MS = 5_000;

/**
 * The gates that run inside every attempt that sends a node down, whatever was checked before. With no causes, the
 * node still runs on the claim's boot, and may be sent down until `sendBy`. A machine whose `node` has been deleted has
 * no pods to drain.
 */
export async function lastGates(
  context: StepContext,
  node: ClusterNode | undefined,
  claim: Claim,
  { intent, drain, allowQuorumLoss }: RebootOptions,
): Promise<{ causes: Finding[]; members: number; sendBy: number }> {
  const { cluster } = context;
  const self = node ?? intent.node;
  const machine = cluster.machine(self);
  // These can be slow, so they are done before the window opens. The role is the machine's word, not the plan's.
  const isWorker = (await readRole(machine)) === 'worker';
  const controlPlanes = isWorker ? [] : await findControlPlanes(cluster);
  // The drain has had its turn, so the budgets that the request names are overridden at once.
  const undrained = node ? (await clearNode(context, node, claim, drain, true)).causes : [];
  if (undrained.length > 0) return { causes: undrained, members: 0, sendBy: 0 };
  const gates = { members: controlPlanes.length, sendBy: Date.now() + SEND_WINDOW_MS };

  const mayLoseQuorum = allowQuorumLoss && cluster.trust.allows('quorum-loss');
  const [boot, uncovered] = await Promise.all([
    readStage(machine),
    isWorker ? [] : checkCover(cluster, self, controlPlanes, mayLoseQuorum),
  ]);
  const lacksTrust = allowQuorumLoss && !mayLoseQuorum && controlPlanes.length === 2;
  const causes = lacksTrust
    ? [cluster.trust.refusal('allow: [quorum-loss]', 'add a third control plane', self.name)]
    : uncovered;
  if (boot.id === claim.bootId && isIdle(boot)) return { ...gates, causes };
  const state = boot.id === claim.bootId ? `is ${boot.stage}` : 'has rebooted';
  return { ...gates, causes: [{ reason: 'NodeBusy', message: `${self.name} ${state}.`, node: self.name }] };
}
