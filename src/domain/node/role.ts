import type { Labels } from '../request/selector.js';

const CONTROL_PLANE_LABEL = 'node-role.kubernetes.io/control-plane';

interface Named {
  name: string;
  addresses: string[];
  labels: Labels;
}

/** `member` is the hostname and the addresses of an etcd member. A Node's name may add a domain to its hostname. */
export function isEtcdMember({ name, addresses }: Named, member: string[]): boolean {
  return [name, name.replace(/\..*/, ''), ...addresses].some((alias) => member.includes(alias));
}

/**
 * Whether to treat a node as a control plane while its Talos does not say. Either sign is enough, since it is the
 * other mistake that loses quorum. The lack of the label shows nothing: from Talos 1.14 on it is optional.
 */
export function mayBeControlPlane(node: Named, members: string[][]): boolean {
  return CONTROL_PLANE_LABEL in node.labels || members.some((member) => isEtcdMember(node, member));
}
