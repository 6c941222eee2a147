import { type Finding, Trouble } from '../api/finding.js';
import type { NodeRef } from '../api/plan.js';
import { LIST_API_SERVERS, machineStatusCommand } from '../domain/commands.js';
import { etcdGate } from '../domain/node/etcd.js';
import { lapsesOf } from '../domain/node/readiness.js';
import { isUnreachable } from '../talos/errors.js';
import { MachineStatus } from '../talos/resources.js';
import type { Cluster } from './clusters.js';
import { readEtcdMember } from './etcd.js';
import { unmetByStaticPod } from './static-pods.js';

/** A node in one of these stages keeps a healthy etcd member for minutes, and then takes it down. */
const GOING_DOWN = new Set(['upgrading', 'rebooting', 'shutting down', 'resetting']);

export async function findControlPlanes(cluster: Cluster): Promise<NodeRef[]> {
  return cluster.roles.controlPlanes(await cluster.nodes.all());
}

/** Why the other control planes are no cover for this one, and so it may not be changed now. */
export async function checkCover(
  cluster: Cluster,
  { name, address }: Pick<NodeRef, 'name' | 'address'>,
  controlPlanes: NodeRef[],
  allowQuorumLoss: boolean,
): Promise<Finding[]> {
  const peers = controlPlanes.filter((other) => other.name !== name);
  const all = [...peers, { name, role: 'controlplane', address } as const];
  const [readings, unsteady, outage] = await Promise.all([
    Promise.all(all.map((node) => readEtcdMember(cluster, node))),
    Promise.all(peers.map((peer) => unsteadiness(cluster, peer))),
    apiOutage(cluster, name, peers),
  ]);
  const causes = [...etcdGate(readings, allowQuorumLoss), ...unsteady.flat()];
  return (causes.length > 0 ? causes : outage).map((cause) => ({ ...cause, node: name }));
}

async function unsteadiness(cluster: Cluster, { name, address }: NodeRef): Promise<Finding[]> {
  const { stage = 'unknown', unmet = [] } =
    (await cluster
      .machine({ name, address })
      .get(MachineStatus, 'machine')
      .catch((error: unknown) =>
        isUnreachable(error) ? { stage: 'unreachable', unmet: [] } : Promise.reject(error),
      )) ?? {};
  const commands = [machineStatusCommand(address)];
  if (stage === 'unreachable' || GOING_DOWN.has(stage)) {
    const message = `The control plane ${name} is ${stage}, so its etcd member cannot be counted on.`;
    return [{ reason: 'EtcdUnhealthy', message, commands }];
  }

  const lapses = lapsesOf({ stage, unmet });
  if (lapses.length > 0) cluster.settling.sawUnwell(name);
  else if (cluster.settling.hasSettled(name)) return [];
  const state = lapses.join('; ') || 'it was not ready a moment ago';
  return [
    { reason: 'ControlPlaneSettling', message: `The control plane ${name} has not settled: ${state}.`, commands },
  ];
}

/** Those of these control planes whose API server is seen to serve. */
export async function servingAmong<T extends NodeRef>(cluster: Cluster, controlPlanes: T[]): Promise<T[]> {
  const serving = async (node: T) => {
    try {
      return (await unmetByStaticPod(cluster, node, 'kube-apiserver')) ? [] : [node];
    } catch (error) {
      if (error instanceof Trouble) return [];
      throw error;
    }
  };
  return (await Promise.all(controlPlanes.map(serving))).flat();
}

async function apiOutage(cluster: Cluster, name: string, peers: NodeRef[]): Promise<Finding[]> {
  if (peers.length === 0 || (await servingAmong(cluster, peers)).length > 0) return [];
  const message = `No API server but the one on ${name} is seen to serve, so a change to it could stop the Kubernetes API.`;
  return [{ reason: 'LastApiServer', message, commands: [LIST_API_SERVERS] }];
}
