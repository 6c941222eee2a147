import { Trouble } from '../api/finding.js';
import { loadContext, loadIdentity } from '../input/talosconfig.js';
import { defaultCluster } from './default-cluster.js';
import type { ClusterOptions } from './options.js';

/** The context of the talosconfig that a cluster's name stands for. */
export function contextOf(cluster: string, { talosconfig, clusterName }: ClusterOptions): Promise<string> {
  return cluster === clusterName ? defaultCluster({ talosconfig }) : Promise.resolve(cluster);
}

/**
 * Which cluster this machine means by a name. A client needs no talosconfig, and without one it means whichever the
 * worker does. One that is named by the flag must have the cluster.
 */
export async function identityOf(cluster: string, options: ClusterOptions): Promise<string | undefined> {
  const { talosconfig } = options;
  try {
    const context = await contextOf(cluster, options);
    const identity = await loadIdentity(talosconfig, context);
    return identity ?? (talosconfig ? (await loadContext(talosconfig, context)).identity : undefined);
  } catch (error) {
    if (talosconfig || !(error instanceof Trouble)) throw error;
    return undefined;
  }
}
