import pMap from 'p-map';
import { type NodeCheck, type PackedChecks, unpackChecks } from '../../api/checks.js';
import { Trouble } from '../../api/finding.js';
import { judgeRecheck, type Seen } from '../../domain/node/recheck.js';
import { getNode } from '../../kubernetes/nodes.js';
import type { Cluster, Clusters } from '../../operations/clusters.js';
import { readStanding } from '../../operations/expectation.js';
import { nodeOrSuccessor } from '../../operations/node.js';
import { defineActivity } from '../activity.js';

const CONCURRENCY = 24;

export function recheckActivities(clusters: Clusters) {
  return {
    recheckNodes: defineActivity(clusters, async ({ cluster, call }, checks: PackedChecks) => {
      const read = async (check: NodeCheck): Promise<[NodeCheck, Seen]> => [check, await see(cluster, check)];
      const readings = await pMap(unpackChecks(checks), read, { concurrency: CONCURRENCY });
      return judgeRecheck(readings, call.run, (await cluster.nodes.all()).length);
    }),
  };
}

async function see(cluster: Cluster, { node: ref, change }: NodeCheck): Promise<Seen> {
  // The watch may not have heard of a Node that has just registered again.
  const found = (await cluster.nodes.get(ref.name)) ?? (await getNode(cluster.kubernetes, ref.name));
  if (!found) {
    const successor = ref.address ? await nodeOrSuccessor(cluster, ref).catch(unlessTrouble) : undefined;
    return successor && successor.name !== ref.name ? 'renamed' : 'deleted';
  }
  const node = { ...found, role: ref.role };
  if (!node.ready) return { node, found: 'not-ready' };
  const ask = async () => readStanding(cluster, cluster.machine(node), change?.part ?? 'talos');
  return { node, found: (await ask().catch(unlessTrouble)) ?? 'silent' };
}

/** A fault of our own credentials is no verdict on the node. */
function unlessTrouble(error: unknown): undefined {
  if (error instanceof Trouble && (error.severity === 'transient' || error.finding.reason === 'NodeRemoved')) return;
  throw error;
}
