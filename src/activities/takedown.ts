import type { Claim } from '../domain/claim.js';
import { etcdGate } from '../domain/etcd.js';
import type { Finding } from '../domain/finding.js';
import type { NodeRef } from '../domain/plan.js';
import { type ClusterNode, listControlPlanes } from '../kubernetes/nodes.js';
import type { RebootMode } from '../talos/upgrade.js';
import type { Look } from './activity.js';
import type { Cluster } from './clusters.js';
import { clearNode, type DrainOptions } from './drain.js';
import { readEtcdMembers } from './etcd.js';

/**
 * How long a reading may be acted on. An attempt that timed out may still be alive, so its successor waits this long
 * before it concludes that a call was never sent. It must stay below the activities' heartbeat timeout.
 */
export const SEND_WINDOW_MS = 5_000;

/** How a node is to be taken down. */
export interface Takedown {
  node: NodeRef;
  api: 'auto' | 'legacy';
  stage: boolean;
  rebootMode: RebootMode;
  allowQuorumLoss: boolean;
  drain: DrainOptions;
}

/** Why this control plane may not go down now, and how many members etcd has. */
export async function checkEtcd(cluster: Cluster, node: NodeRef, allowQuorumLoss: boolean) {
  const readings = await readEtcdMembers(cluster, await listControlPlanes(cluster.kubernetes));
  const causes = etcdGate(readings, allowQuorumLoss).map((cause) => ({ ...cause, node: node.name }));
  return { causes, members: readings.length };
}

/** The gates that run inside every attempt that sends a node down, whatever was checked before. */
export async function lastGates(
  look: Omit<Look, 'memory'>,
  node: ClusterNode,
  claim: Claim,
  { drain, allowQuorumLoss }: Takedown,
): Promise<{ causes: Finding[]; members: number }> {
  const { causes } = await clearNode(look, node, claim, drain);
  if (causes.length > 0 || node.role === 'worker') return { causes, members: 0 };
  return checkEtcd(look.cluster, node, allowQuorumLoss);
}
