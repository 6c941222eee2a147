import { type Finding, Trouble } from '../api/finding.js';
import type { NodeRef } from '../api/plan.js';
import { kubectl, machineStatusCommand } from '../domain/commands.js';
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

/** Why the other control planes are no cover for this one, and so it may not go down now. */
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

async function apiOutage(cluster: Cluster, name: string, peers: NodeRef[]): Promise<Finding[]> {
  const serves = async (peer: NodeRef) => {
    try {
      return (await unmetByStaticPod(cluster, peer, 'kube-apiserver')) === undefined;
    } catch (error) {
      if (error instanceof Trouble) return false;
      throw error;
    }
  };
  if (peers.length === 0 || (await Promise.all(peers.map(serves))).includes(true)) return [];
  const message = `No API server but the one on ${name} is seen to serve, so its reboot would stop the Kubernetes API.`;
  return [
    {
      reason: 'LastApiServer',
      message,
      commands: [kubectl('See the API servers', '-n', 'kube-system', 'get', 'pods', '-l', 'k8s-app=kube-apiserver')],
    },
  ];
}
