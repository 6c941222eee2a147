import { renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { inBackground, sleep, within } from './changes.js';
import type { Cluster } from './cluster.js';
import { REPORT_FILE } from './control.js';
import type { AddressBlock } from './host/addresses.js';
import type { Lapse } from './machine/ailments.js';
import type { StaticPodName } from './machine/config.js';
import type { EtcdMember } from './machine/etcd.js';
import type { Machine } from './machine/machine.js';
import { newMachine } from './new-machine.js';
import { untilSettled } from './readiness.js';
import { type NodeReport, type Report, report, reportNode } from './report.js';
import { LabInputError, type NodeInput, parseNodes } from './scenario.js';
import type { TalosconfigOptions } from './secrets.js';
import type { CallFilter, Interceptor } from './talos-api/interceptors.js';
import type { TimelineEntry } from './timeline.js';

const SAVE_INTERVAL_MS = 2000;
const CHANGE_LIMIT_MS = 120_000;
const CRASH_ERROR = 'simulated failure';

/** A running lab. Nodes are known by their names in the scenario. */
export class Lab {
  /** The path of an `os:admin` talosconfig with the context `lab`. */
  readonly talosconfig: string;
  /** The path of an admin kubeconfig. */
  readonly kubeconfig: string;
  #filesIssued = 0;

  constructor(
    readonly dir: string,
    private readonly cluster: Cluster,
    private readonly addresses: AddressBlock,
    private readonly shutDown: () => Promise<void>,
  ) {
    this.talosconfig = join(dir, 'talosconfig');
    this.kubeconfig = join(dir, 'kubeconfig');
    inBackground(this.#keepReportSaved());
  }

  /** The load-balanced URL of the Kubernetes API. */
  get server(): string {
    return this.cluster.balancer.url;
  }

  report(): Report {
    return report(this.cluster);
  }

  node(name: string): NodeReport {
    return reportNode(this.#machine(name));
  }

  /** The first entry of the timeline that matches, from index `from` on, as soon as there is one. */
  async waitForEvent(wanted: Partial<Pick<TimelineEntry, 'node' | 'event'>>, from = 0): Promise<TimelineEntry> {
    const { entries, changes } = this.cluster.timeline;
    for (let index = from; ; index++) {
      await changes.until(() => index < entries.length, this.cluster.signal);
      const entry = entries[index];
      if (entry && (wanted.node ?? entry.node) === entry.node && (wanted.event ?? entry.event) === entry.event)
        return entry;
    }
  }

  /** Adds a worker, at the scenario's versions unless told otherwise, and returns when it is Ready. */
  async addNode(name: string, options: Omit<NodeInput, 'name' | 'role'> = {}): Promise<void> {
    const { cluster } = this;
    const specs = parseNodes({ ...options, name, role: 'worker' }, cluster.scenario);
    const taken = specs.find((spec) => cluster.find(spec.name) ?? cluster.find(spec.hostname));
    if (taken) throw new LabInputError(`the lab already has a node ${taken.name}`);
    const machines = specs.map((spec) => newMachine(cluster, spec, this.addresses.next()));
    for (const machine of machines) {
      cluster.add(machine);
      machine.record('added');
    }
    await Promise.all(machines.map((machine) => machine.commission()));
    await untilSettled(cluster, machines);
  }

  /** Takes a machine away for good, with its Node and its etcd membership. */
  async removeNode(name: string): Promise<void> {
    const { cluster } = this;
    const machine = this.#machine(name);
    await this.#patiently(`remove ${name}`, async (signal) => {
      if (machine.etcd?.id) {
        const peer = cluster.controlPlanes.find((other) => other !== machine && other.etcd?.isHealthy)?.etcd;
        if (!peer) throw new LabInputError(`cannot remove ${name}: no other etcd member is healthy`);
        await peer.removeMember(machine.etcd.id, signal);
      }
      machine.kubelet.retire();
      cluster.machines.delete(machine.name);
      cluster.referee.forget(machine);
      await machine.stop();
      machine.apid.relay.close();
      machine.record('removed');
      await cluster.kube.send('delete', `/api/v1/nodes/${machine.nodeName}`, { allow: [404], signal });
    });
  }

  /** Cuts a machine's power. */
  async stopNode(name: string): Promise<void> {
    await this.#machine(name).stop();
  }

  /** Powers on a machine that is off, or power-cycles one that hangs. Returns when its Talos API listens. */
  async startNode(name: string): Promise<void> {
    await this.#machine(name).start();
  }

  /** From its next boot, the machine registers under another Node name. Its old Node stays behind. */
  renameAtNextBoot(name: string, nodeName: string): void {
    this.#machine(name).nextNodeName = nodeName;
  }

  /** Stops a control plane's etcd member, and keeps it down through reboots, until `startEtcd`. */
  async stopEtcd(name: string): Promise<void> {
    const etcd = this.#etcd(name);
    etcd.isHeldDown = true;
    await etcd.stop('cleanly');
  }

  /** Returns when the member has rejoined, or at once if its machine is down. */
  async startEtcd(name: string): Promise<void> {
    const etcd = this.#etcd(name);
    const { boot, apiServer } = this.#machine(name);
    etcd.isHeldDown = false;
    if (!boot || boot.services.signal.aborted || etcd.state === 'joined') return;
    etcd.start();
    await boot.changes.until(() => etcd.state === 'joined', boot.services.signal);
    // Its etcd client has backed off by now, so the API server comes back sooner by a restart.
    await apiServer?.kill();
  }

  /** Crashes a static pod now and at every start, through reboots too, until the returned function is called. */
  crashLoop(name: string, component: StaticPodName, error = CRASH_ERROR): () => void {
    return this.#controlPlane(name).ailments.crashLoop(component, error);
  }

  /** Crashes a node's kubelet from its next start on, until the returned function is called. */
  crashKubelet(name: string, error = CRASH_ERROR): () => void {
    return this.#machine(name).ailments.crashLoop('kubelet', error);
  }

  /** The next container of that static pod exits, and the one after it stays up. */
  crashAtNextStart(name: string, component: StaticPodName, error = CRASH_ERROR): void {
    this.#controlPlane(name).ailments.crashAtNextStart(component, error);
  }

  /** Makes Talos call itself not ready, while its Node stays Ready. The returned function ends that early. */
  lapseReady(name: string, lapse: Lapse = {}): () => void {
    return this.#machine(name).ailments.lapse(lapse);
  }

  /** An outage of the load-balanced address: connections are reset and refused. The cluster itself carries on. */
  stopBalancer(): void {
    this.cluster.balancer.front.refuse();
    this.cluster.balancer.front.cut();
  }

  async startBalancer(): Promise<void> {
    await this.cluster.balancer.front.listen();
  }

  /** Like `silenceNode`, for the load-balanced address. */
  silenceBalancer(): () => void {
    return this.cluster.balancer.front.silence();
  }

  /**
   * Swallows a node's Talos API traffic, direct and proxied, until the returned function is called.
   * Connections from before that stay open and never answer again.
   */
  silenceNode(name: string): () => void {
    return this.#machine(name).apid.relay.silence();
  }

  /** Steps into Talos calls until the returned function is called. */
  intercept(interceptor: Interceptor): () => void {
    return this.cluster.interceptors.add(interceptor);
  }

  /** How many Talos calls have reached a machine that was up. */
  countCalls(filter: CallFilter = {}): number {
    return this.cluster.interceptors.count(filter);
  }

  /** Writes another talosconfig, and returns its path. */
  async issueTalosconfig(options: TalosconfigOptions = {}): Promise<string> {
    const { secrets, controlPlanes } = this.cluster;
    const text = await secrets.talosconfig({ endpoints: controlPlanes.map(({ address }) => address), ...options });
    return this.cluster.writeState(`talosconfig-${++this.#filesIssued}`, text);
  }

  /** A server certificate from the Kubernetes CA, for a proxy that is to stand in front of the API. */
  issueServerCertificate(hosts: string[]) {
    return this.cluster.secrets.kubernetes.issue({ name: 'proxy', hosts });
  }

  /** Every key and token of the cluster, as strings that must never turn up in a history or a log. */
  secrets(): string[] {
    return this.cluster.secrets.list();
  }

  /** Saves the report, and stops every process. */
  async close(): Promise<void> {
    try {
      if (!this.cluster.signal.aborted) this.#saveReport();
    } finally {
      await this.shutDown();
    }
  }

  #machine(name: string): Machine {
    const machine = this.cluster.find(name);
    if (!machine) throw new LabInputError(`the lab has no node ${name}`);
    return machine;
  }

  #controlPlane(name: string): Machine {
    this.#etcd(name);
    return this.#machine(name);
  }

  #etcd(name: string): EtcdMember {
    const { etcd } = this.#machine(name);
    if (!etcd) throw new LabInputError(`${name} is not a control plane`);
    return etcd;
  }

  async #patiently(what: string, change: (signal: AbortSignal) => Promise<void>): Promise<void> {
    await within(CHANGE_LIMIT_MS, this.cluster.signal, async (signal) => {
      await change(signal).catch((error: unknown) => {
        throw signal.aborted ? new Error(`could not ${what}: the cluster did not answer`) : error;
      });
    });
  }

  /** So that even a lab that is killed leaves a recent report. */
  async #keepReportSaved(): Promise<never> {
    const { timeline, signal } = this.cluster;
    for (;;) {
      const saved = timeline.entries.length;
      this.#saveReport();
      await timeline.changes.until(() => timeline.entries.length > saved, signal);
      await sleep(Math.max(SAVE_INTERVAL_MS, saved), signal);
    }
  }

  #saveReport(): void {
    const draft = join(this.cluster.stateDir, REPORT_FILE);
    writeFileSync(draft, JSON.stringify(this.report(), null, 2));
    renameSync(draft, join(this.dir, REPORT_FILE));
  }
}
