import pMap from 'p-map';
import { Trouble } from '../api/finding.js';
import type { NodeRef, Role } from '../api/plan.js';
import { mayBeControlPlane } from '../domain/node/role.js';
import type { ClusterNode } from '../kubernetes/nodes.js';
import { listEtcdMembers } from '../talos/etcd.js';
import type { Machine } from '../talos/machine.js';
import { readRole } from '../talos/system.js';

const CONCURRENCY = 24;

/** Which Nodes are control planes. Talos says, and its answer holds for a boot, since a change of role takes one. */
export class Roles {
  readonly #told = new Map<string, { bootId: string; role: Role }>();

  constructor(
    /** Whichever control plane answers. */
    private readonly endpoint: Machine,
    private readonly machineOf: (node: ClusterNode) => Machine,
  ) {}

  async ask(node: ClusterNode): Promise<Role> {
    const role = await readRole(this.machineOf(node));
    this.note(node, role);
    return role;
  }

  /** For whoever has heard it from the machine in another reading. */
  note({ name, bootId }: ClusterNode, role: Role): void {
    this.#told.set(name, { bootId, role });
  }

  /** The role of each node, without asking any: for one that has not said, by etcd's members and by its label. */
  async known(): Promise<(node: ClusterNode) => Role> {
    const members = await this.#members();
    return (node) => this.#roleOf(node, members);
  }

  /** Asks as few nodes as will account for etcd's members, since a large cluster always has some that are down. */
  async controlPlanes(nodes: ClusterNode[]): Promise<NodeRef[]> {
    const members = await this.#members();
    const found = () => nodes.filter((node) => this.#roleOf(node, members) === 'controlplane');
    await this.#askUntold(found());
    if (found().length < members.length) await this.#askUntold(nodes);
    return found().map(({ name, address }) => ({ name, role: 'controlplane', address }));
  }

  #roleOf(node: ClusterNode, members: string[][]): Role {
    return this.#toldBy(node) ?? (mayBeControlPlane(node, members) ? 'controlplane' : 'worker');
  }

  #toldBy({ name, bootId }: ClusterNode): Role | undefined {
    const told = this.#told.get(name);
    return told?.bootId === bootId ? told.role : undefined;
  }

  async #askUntold(nodes: ClusterNode[]): Promise<void> {
    const untold = nodes.filter((node) => node.ready && !this.#toldBy(node));
    await pMap(untold, (node) => this.ask(node).catch(unlessTrouble), { concurrency: CONCURRENCY });
  }

  /** With no answer from etcd, no control plane passes its gate, so little hangs on this. */
  async #members(): Promise<string[][]> {
    return (await listEtcdMembers(this.endpoint).catch(unlessTrouble)) ?? [];
  }
}

function unlessTrouble(error: unknown): undefined {
  if (!(error instanceof Trouble)) throw error;
  return undefined;
}
