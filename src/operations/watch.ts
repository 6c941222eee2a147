import type { Unavailable } from '../domain/budget.js';
import { CLAIM_ANNOTATION } from '../domain/node/claim.js';
import { runUndoneOn } from '../domain/node/last-upgrade.js';
import type { Cluster } from './clusters.js';

export async function unavailableWorkers(cluster: Cluster, except: string[]): Promise<Unavailable> {
  // A Ready node with a claim is ours: one that waits for its turn, or that the watch has yet to see released.
  const out = (await cluster.nodes.amiss()).filter(
    ({ name, ready, cordoned, annotations }) =>
      !except.includes(name) && (!ready || (cordoned && !(CLAIM_ANNOTATION in annotations))),
  );
  const controlPlanes = out.length > 0 ? await cluster.roles.controlPlanes(await cluster.nodes.all()) : [];
  const workers = out.filter((node) => !controlPlanes.some(({ name }) => name === node.name));
  return {
    down: workers.filter(({ ready }) => !ready).map(({ name }) => name),
    cordoned: workers.filter(({ ready }) => ready).map(({ name }) => name),
  };
}

/**
 * The nodes that a run should ask again, if it has changed them. The Nodes' own notes stand in for its record, so the
 * question and the answer stay small however many nodes it has done.
 */
export async function suspectsOf({ nodes }: Cluster, run: string, controlPlanes: string[]): Promise<string[]> {
  const amiss = (await nodes.amiss()).filter((node) => !node.ready || runUndoneOn(node) === run);
  const deleted = await Promise.all(controlPlanes.map(async (name) => ((await nodes.get(name)) ? [] : [name])));
  return [...amiss.map(({ name }) => name), ...deleted.flat()].sort();
}
