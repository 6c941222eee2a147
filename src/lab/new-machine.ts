import type { Cluster } from './cluster.js';
import { Kubelet } from './kubelet/kubelet.js';
import { Machine } from './machine/machine.js';
import type { NodeSpec } from './scenario.js';
import { Apid } from './talos-api/apid.js';

export function newMachine(cluster: Cluster, spec: NodeSpec, address: string): Machine {
  return new Machine(cluster, spec, address, { Kubelet, Apid });
}
