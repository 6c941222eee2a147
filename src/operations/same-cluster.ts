import { z } from 'zod';
import { Trouble } from '../api/finding.js';
import { kubectl } from '../domain/commands.js';
import { NODES_PATH } from '../kubernetes/nodes.js';
import type { UnverifiedApi } from '../kubernetes/transport.js';
import type { Machine } from '../talos/machine.js';

const nodeList = z.object({
  items: z.array(z.object({ status: z.object({ nodeInfo: z.object({ bootID: z.string(), machineID: z.string() }) }) })),
});

/**
 * Proves that a Kubernetes API is that of Talos' cluster: one of its Nodes is one of these machines. Names, addresses
 * and certificates prove nothing, since a staging cluster may share them all, and a gateway has a certificate of its own.
 */
export async function requireSameCluster(cluster: string, machines: Machine[], api: UnverifiedApi): Promise<void> {
  const nodes = nodeList.parse(JSON.parse(await api.get(NODES_PATH))).items.map(({ status }) => status.nodeInfo);
  const isNode = async (machine: Machine) => {
    const bootId = await machine.bootId();
    if (nodes.some(({ bootID }) => bootID === bootId)) return true;
    // A Node shows the last boot until its kubelet is back.
    const machineId = await machine.file('/etc/machine-id');
    return nodes.some(({ machineID }) => machineID === machineId);
  };

  const failures: unknown[] = [];
  for (const machine of machines) {
    if (await isNode(machine).catch((error: unknown) => void failures.push(error))) return;
  }
  if (failures.length === machines.length) throw failures[0];
  throw new Trouble('needs-person', {
    reason: 'WrongCluster',
    message:
      `The Kubernetes API at ${api.description} is another cluster's: no control plane of ${cluster} is among its ` +
      `Nodes. Give the kubeconfig a context named ${cluster}, or leave out --kubeconfig and --kubernetes-server.`,
    commands: [kubectl('See the contexts', 'config', 'get-contexts')],
  });
}
