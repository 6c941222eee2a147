import { type Finding, Trouble } from '../api/finding.js';
import type { NodeRef } from '../api/plan.js';
import type { ImageKey } from '../domain/machine-config/images.js';
import { componentRefusal, installerRefusal } from '../domain/trust/images.js';
import { getNode } from '../kubernetes/nodes.js';
import type { Cluster } from './clusters.js';
import { configuredImages } from './machine-config.js';
import { readBooted } from './node.js';

/** Stops an activity that has been asked for more than its worker trusts. */
export function refuseIf(refusal: Finding | undefined): void {
  if (refusal) throw new Trouble('needs-person', refusal);
}

/** Reads a node, and throws unless an administrator has chosen this image's repository for it. */
export async function requireTrustedImage(cluster: Cluster, ref: NodeRef, key: ImageKey, image: string): Promise<void> {
  const { trust } = cluster;
  if (trust.isBoundless) return;
  const machine = cluster.machine(ref);
  if (key !== 'installer') {
    const images = await configuredImages(machine);
    return refuseIf(componentRefusal(trust, { name: ref.name, images }, key, image));
  }
  const [{ system }, node] = await Promise.all([
    readBooted(cluster, machine),
    trust.allows('node-annotations') || trust.request?.revert ? getNode(cluster.kubernetes, ref.name) : undefined,
  ]);
  refuseIf(installerRefusal(trust, { ...ref, annotations: node?.annotations ?? {}, machine: system }, image));
}
