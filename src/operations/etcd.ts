import { Trouble } from '../api/finding.js';
import type { NodeRef } from '../api/plan.js';
import { refOf } from '../api/plan.js';
import type { EtcdReading } from '../domain/node/etcd.js';
import { readEtcd } from '../talos/etcd.js';
import type { Cluster } from './clusters.js';

/** Asks a control plane what it knows of etcd. One that cannot say has no view. */
export async function readEtcdMember(cluster: Cluster, controlPlane: NodeRef): Promise<EtcdReading> {
  const node = refOf(controlPlane);
  try {
    return { node, view: await readEtcd(cluster.machine(node)) };
  } catch (error) {
    if (error instanceof Trouble && error.severity === 'transient') return { node };
    throw error;
  }
}
