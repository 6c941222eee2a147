import type { EtcdReading } from '../domain/etcd.js';
import { Trouble } from '../domain/finding.js';
import type { NodeRef } from '../domain/plan.js';
import { refOf } from '../domain/plan.js';
import { readEtcd } from '../talos/etcd.js';
import type { Cluster } from './clusters.js';

/** Asks each control plane what it knows of etcd. One that cannot say has no view. */
export function readEtcdMembers(cluster: Cluster, controlPlanes: NodeRef[]): Promise<EtcdReading[]> {
  return Promise.all(
    controlPlanes.map(refOf).map(async (node) => {
      try {
        return { node, view: await readEtcd(cluster.machine(node)) };
      } catch (error) {
        if (error instanceof Trouble && error.severity === 'transient') return { node };
        throw error;
      }
    }),
  );
}
