import type { Claim } from '../domain/claim.js';
import { etcdGate } from '../domain/etcd.js';
import type { Finding } from '../domain/finding.js';
import type { NodeRef } from '../domain/plan.js';
import { type ClusterNode, listControlPlanes } from '../kubernetes/nodes.js';
import { readStage } from '../talos/boot.js';
import { isUnreachable } from '../talos/errors.js';
import { MachineStatus } from '../talos/resources.js';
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

/** A node in one of these stages keeps a healthy etcd member for minutes, and then takes it down. */
const GOING_DOWN = new Set(['upgrading', 'rebooting', 'shutting down', 'resetting']);

/** Why this control plane may not go down now, and how many members etcd has. */
export async function checkEtcd(cluster: Cluster, node: NodeRef, allowQuorumLoss: boolean) {
  const controlPlanes = await listControlPlanes(cluster.kubernetes);
  const [readings, ...leaving] = await Promise.all([
    readEtcdMembers(cluster, controlPlanes),
    ...controlPlanes.filter(({ name }) => name !== node.name).map((other) => goingDown(cluster, other)),
  ]);
  const causes = [...etcdGate(readings, allowQuorumLoss), ...leaving.flat()];
  return { causes: causes.map((cause) => ({ ...cause, node: node.name })), members: readings.length };
}

async function goingDown(cluster: Cluster, { name, address }: NodeRef): Promise<Finding[]> {
  const stage = await cluster
    .machine({ name, address })
    .get(MachineStatus, 'machine')
    .then(
      (status) => status?.stage ?? 'unknown',
      (error: unknown) => (isUnreachable(error) ? 'unreachable' : Promise.reject(error)),
    );
  if (stage !== 'unreachable' && !GOING_DOWN.has(stage)) return [];
  const message = `The control plane ${name} is ${stage}, so its etcd member cannot be counted on.`;
  return [{ reason: 'EtcdUnhealthy', message, remedy: `talosctl -n ${address} get machinestatus` }];
}

/**
 * The gates that run inside every attempt that sends a node down, whatever was checked before. With no causes, the
 * node still runs on the claim's boot, and may be sent down until `sendBy`.
 */
export async function lastGates(
  look: Omit<Look, 'memory'>,
  node: ClusterNode,
  claim: Claim,
  { drain, allowQuorumLoss }: Takedown,
): Promise<{ causes: Finding[]; members: number; sendBy: number }> {
  // Listing pods can be slow, so it is done before the window opens.
  const { causes: undrained } = await clearNode(look, node, claim, drain);
  const sendBy = Date.now() + SEND_WINDOW_MS;
  if (undrained.length > 0) return { causes: undrained, members: 0, sendBy };

  const [boot, etcd] = await Promise.all([
    readStage(look.cluster.machine(node)),
    node.role === 'worker' ? { causes: [], members: 0 } : checkEtcd(look.cluster, node, allowQuorumLoss),
  ]);
  if (boot.id === claim.bootId && boot.stage === 'running') return { ...etcd, sendBy };
  const busy = { reason: 'NodeBusy', message: `${node.name} has begun to reboot.`, node: node.name };
  return { ...etcd, causes: [busy], sendBy };
}
