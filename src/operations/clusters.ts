import { isDeepStrictEqual } from 'node:util';
import { Trouble } from '../api/finding.js';
import type { NodeRef } from '../api/plan.js';
import { describeNodeCommand, LIST_CONTEXTS } from '../domain/commands.js';
import { Settling } from '../domain/node/settling.js';
import type { Trust } from '../domain/trust/trust.js';
import { loadContext, loadTalosconfig, type TalosContext } from '../input/talosconfig.js';
import { Kubernetes } from '../kubernetes/client.js';
import { NodeWatch } from '../kubernetes/node-watch.js';
import { Transport } from '../kubernetes/transport.js';
import { Boots } from '../talos/boot.js';
import { TalosConnection } from '../talos/connection.js';
import { LongCalls } from '../talos/long-calls.js';
import { Machine } from '../talos/machine.js';
import { ClusterInfo, MachineStatus, Member, Service } from '../talos/resources.js';
import { chooseContext } from './kubeconfig.js';
import { Roles } from './roles.js';
import { requireSameCluster } from './same-cluster.js';
import { type ClusterSettings, trustFor } from './settings.js';

/** A talosconfig is read again once it is this old, since certificates are replaced during runs. */
const REREAD_MS = 1_000;

/** The clients of one cluster. */
export class Cluster {
  readonly kubernetes: Kubernetes;
  readonly nodes: NodeWatch;
  readonly roles: Roles;
  readonly trust: Trust;
  /** The value is the name under which an installer is stored. */
  readonly pulls = new LongCalls<string | undefined>();
  readonly boots = new Boots();
  readonly settling = new Settling();
  readonly #controlPlanes = new Set<string>();

  private constructor(
    readonly name: string,
    /** Talos' ID of the cluster. */
    readonly id: string,
    /** Tells the cluster from any other by its talosconfig alone. */
    readonly identity: string | undefined,
    private readonly talos: TalosConnection,
    settings: ClusterSettings,
  ) {
    const { kubeconfig, kubernetesServer } = settings;
    const endpoint = new Machine(talos, {});
    const machines = () => [endpoint, ...[...this.#controlPlanes].map((address) => new Machine(talos, { address }))];
    const transport = new Transport({
      loadContext: () => chooseContext(name, endpoint, kubeconfig),
      server: kubernetesServer,
      // Otherwise Talos itself has named both the server and the authority that vouches for it.
      verify: kubeconfig || kubernetesServer ? (api) => requireSameCluster(name, machines(), api) : undefined,
    });
    this.kubernetes = new Kubernetes(transport);
    this.trust = trustFor(name, settings);
    this.nodes = new NodeWatch(this.kubernetes);
    this.roles = new Roles(endpoint, (node) => this.machine(node));
  }

  static async connect(name: string, context: TalosContext, settings: ClusterSettings): Promise<Cluster> {
    const talos = new TalosConnection(context);
    const endpoint = new Machine(talos, { description: `the Talos API of ${name} at ${talos.describe()}` });
    try {
      const [info, members] = await Promise.all([endpoint.get(ClusterInfo, 'current'), endpoint.list(Member)]);
      // From Talos 1.14, a cluster with no discovery identity has no such resource. Earlier ones give an empty ID.
      if (!info && !(await hasBooted(endpoint))) {
        throw new Trouble('transient', { reason: 'Unreachable', message: `${name} has not finished booting.` });
      }
      const cluster = new Cluster(name, info?.clusterId ?? '', context.identity, talos, settings);
      const controlPlanes = members.filter(({ spec }) => !spec.isWorker);
      cluster.addControlPlanes(controlPlanes.flatMap(({ spec }) => spec.addresses[0] ?? []));
      return cluster;
    } catch (error) {
      talos.close();
      throw error;
    }
  }

  machine({ name, address }: Pick<NodeRef, 'name' | 'address'>): Machine {
    // A call that names no address would be answered by the endpoint, which is another machine.
    if (!address) {
      const message = `The Node ${name} has no IP address.`;
      throw new Trouble('transient', {
        reason: 'Unreachable',
        message,
        node: name,
        commands: [describeNodeCommand(name)],
      });
    }
    return new Machine(this.talos, { name, address });
  }

  /** Every control plane is a way into both APIs, for when the configured address is the node that reboots. */
  addControlPlanes(addresses: string[]): void {
    for (const address of addresses) this.#controlPlanes.add(address);
    this.talos.addEndpoints(addresses);
    this.kubernetes.transport.addFallbacks(addresses);
  }

  close(): void {
    this.pulls.close();
    this.talos.close();
    this.kubernetes.transport.close();
  }
}

/** The clusters that a worker serves, connected on first use and kept so. */
export class Clusters {
  readonly #open = new Map<string, { context: TalosContext; readAt: number; cluster: Promise<Cluster> }>();

  constructor(private readonly settings: ClusterSettings) {}

  /** With `id`, refuses a context that has come to point at another cluster. */
  async open(name: string, id?: string): Promise<Cluster> {
    const cluster = await this.#connect(name);
    if (id === undefined || id === cluster.id) return cluster;
    throw new Trouble('needs-person', {
      reason: 'WrongCluster',
      message: `The context ${name} now leads to another cluster than the one that this run began on.`,
      commands: [LIST_CONTEXTS],
    });
  }

  async close(): Promise<void> {
    await Promise.allSettled([...this.#open.values()].map(async ({ cluster }) => (await cluster).close()));
    this.#open.clear();
  }

  async #connect(name: string): Promise<Cluster> {
    const recent = this.#open.get(name);
    if (recent && Date.now() - recent.readAt < REREAD_MS) return recent.cluster;

    const context = await this.#loadContext(name).catch((error: unknown) => {
      // A file that has worked is most likely being rewritten, which is no cause to call anyone.
      const isLapse = recent && error instanceof Trouble && error.finding.reason === 'TalosconfigUnreadable';
      throw isLapse ? new Trouble('transient', error.finding) : error;
    });
    const known = this.#open.get(name);
    if (known && isDeepStrictEqual(known.context, context)) {
      known.readAt = Date.now();
      return known.cluster;
    }
    // Clients with the old credentials are not closed, as calls may be under way. Their idle connections time out.
    const cluster = Cluster.connect(name, context, this.settings);
    this.#open.set(name, { context, readAt: Date.now(), cluster });
    cluster.catch(() => this.#open.delete(name));
    return cluster;
  }

  async #loadContext(name: string): Promise<TalosContext> {
    const { talosconfig, clusterName } = this.settings;
    if (clusterName === undefined) return loadContext(talosconfig, name);
    if (name === clusterName)
      return loadContext(talosconfig, (await loadTalosconfig(talosconfig)).current ?? 'default');
    const message = `This worker serves the cluster ${clusterName}, not ${name}.`;
    throw new Trouble('needs-person', { reason: 'UnknownCluster', message });
  }
}

/** A working node can stay in the stage `booting`, so its kubelet counts too. */
async function hasBooted(machine: Machine): Promise<boolean> {
  const [status, kubelet] = await Promise.all([machine.get(MachineStatus, 'machine'), machine.get(Service, 'kubelet')]);
  return status?.stage === 'running' || kubelet !== undefined;
}
