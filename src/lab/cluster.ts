import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { inBackground } from './changes.js';
import { Processes } from './host/processes.js';
import { Balancer } from './kube-api/balancer.js';
import { KubeClient } from './kube-api/client.js';
import { Informer } from './kube-api/informer.js';
import { type Budget, budgetSchema, type KubeNode, nodeSchema, type Pod, podSchema } from './kube-api/objects.js';
import type { Machine } from './machine/machine.js';
import type { KeyPair } from './pki.js';
import { Referee } from './referee.js';
import type { Scenario } from './scenario.js';
import type { Secrets } from './secrets.js';
import { Interceptors } from './talos-api/interceptors.js';
import { Timeline } from './timeline.js';

export type LabProgram =
  'etcd' | 'kube-apiserver-1.33' | 'kube-apiserver-1.34' | 'kube-controller-manager' | 'kube-scheduler';

export type Programs = Record<LabProgram, string>;

interface Foundations {
  scenario: Scenario;
  secrets: Secrets;
  programs: Programs;
  /** The lab's own client certificate for the Kubernetes API. */
  admin: KeyPair;
  address: string;
  stateDir: string;
  signal: AbortSignal;
}

const CONTROLLER_FLAGS = {
  'leader-elect': false,
  'secure-port': 0,
  'kube-api-qps': 500,
  'kube-api-burst': 1000,
  // With it on, those of 1.34 wait for ever for an API that 1.33 does not serve.
  'feature-gates': 'DynamicResourceAllocation=false',
};

/** All that the machines of one lab share. */
export class Cluster {
  readonly scenario: Scenario;
  readonly secrets: Secrets;
  readonly programs: Programs;
  readonly stateDir: string;
  readonly signal: AbortSignal;
  readonly machines = new Map<string, Machine>();
  readonly timeline = new Timeline();
  readonly interceptors = new Interceptors();
  readonly processes: Processes;
  readonly balancer: Balancer;
  readonly kube: KubeClient;
  readonly nodes: Informer<KubeNode>;
  readonly pods: Informer<Pod>;
  readonly budgets: Informer<Budget>;
  readonly referee: Referee;
  /** By address, hostname and Node name. */
  readonly #aliases = new Map<string, Machine>();

  constructor({ scenario, secrets, programs, admin, address, stateDir, signal }: Foundations) {
    this.scenario = scenario;
    this.secrets = secrets;
    this.programs = programs;
    this.stateDir = stateDir;
    this.signal = signal;
    this.processes = new Processes(stateDir, signal);
    this.balancer = new Balancer(address, signal);
    this.kube = new KubeClient(this.balancer, secrets.kubernetes.pair.crt, admin);
    this.nodes = new Informer(this.kube, '/api/v1/nodes', nodeSchema, (node) => node.metadata.name);
    this.pods = new Informer(this.kube, '/api/v1/pods', podSchema, (pod) => pod.spec.nodeName);
    this.budgets = new Informer(this.kube, '/apis/policy/v1/poddisruptionbudgets', budgetSchema, () => '');
    this.referee = new Referee(this);
    this.nodes.onChange((node) => this.find(node?.metadata.name)?.kubelet.poke());
    this.pods.onChange((now, before) => this.find((now ?? before)?.spec.nodeName)?.kubelet.podChanged(now, before));
  }

  get controlPlanes(): Machine[] {
    return [...this.machines.values()].filter((machine) => machine.etcd);
  }

  add(machine: Machine): void {
    this.machines.set(machine.name, machine);
    for (const alias of [machine.name, machine.address, machine.spec.hostname]) this.alias(alias, machine);
  }

  alias(name: string, machine: Machine): void {
    this.#aliases.set(name, machine);
  }

  find(alias: string | undefined): Machine | undefined {
    const machine = this.#aliases.get(alias ?? '');
    return machine && this.machines.get(machine.name) === machine ? machine : undefined;
  }

  /** Writes at once, so that nothing lands in the directory after the lab has closed. */
  writeState(name: string, content: string): string {
    this.signal.throwIfAborted();
    const path = join(this.stateDir, name);
    writeFileSync(path, content, { mode: 0o600 });
    return path;
  }

  /** Starts the lab's one controller manager and scheduler, and its watches, once there is an API server. */
  async startControllers(): Promise<void> {
    const config = await this.secrets.kubeconfig(this.balancer.internalUrl, 'controllers');
    const kubeconfig = this.writeState('controllers.kubeconfig', config);
    await this.balancer.backend(this.signal);
    const common = { kubeconfig, ...CONTROLLER_FLAGS };
    this.processes.start('kube-controller-manager', this.programs['kube-controller-manager'], {
      ...common,
      // Fake kubelets report a node that is down themselves, at once, so their heartbeats can be rare.
      'node-monitor-grace-period': '1h',
      'node-monitor-period': '1s',
      'flex-volume-plugin-dir': join(this.stateDir, 'volume-plugins'),
      // Nothing mounts volumes here, and this controller would delete the VolumeAttachments that a rehearsal sets up.
      controllers: '*,-persistentvolume-attach-detach-controller,-ttl-controller',
    });
    this.processes.start('kube-scheduler', this.programs['kube-scheduler'], common);
    for (const informer of [this.nodes, this.pods, this.budgets]) inBackground(informer.run(this.signal));
  }
}
