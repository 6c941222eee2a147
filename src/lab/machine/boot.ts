import { randomUUID } from 'node:crypto';
import { MachineStatusEventSchema, MachineStatusEvent_MachineStage as Stage } from '../../gen/machine/events_pb.js';
import { Changes, scope } from '../changes.js';
import { atLeast } from '../releases.js';
import { Components } from './components.js';
import { type MachineConfig, STATIC_PODS } from './config.js';
import { Journal } from './journal.js';
import type { Machine } from './machine.js';
import type { System } from './system.js';

export { Stage };

export interface Service {
  id: string;
  isRunning: boolean;
  /** Undefined until its first health check. */
  isHealthy: boolean | undefined;
}

/** Talos does not miss any other service that is not running, such as an extension's. */
const REQUIRED_SERVICES = ['apid', 'machined', 'kubelet', 'etcd', 'trustd'];

interface Versioned {
  config: MachineConfig;
  version: number;
}

/** All that a machine holds in memory, from power-on to power-off. */
export class Boot {
  readonly id = randomUUID();
  readonly startedAt = new Date();
  readonly journal = new Journal();
  readonly changes = new Changes();
  /** Ends at power-off. */
  readonly power: AbortController;
  /** Ends when a shutdown stops the kubelet and etcd. The API outlives it. */
  readonly services: AbortController;
  readonly components: Components;
  /** The system containerd keeps its images in memory. */
  readonly images = new Map<string, string>();
  readonly obstacle: Service | undefined;
  active: Versioned;
  /** Absent until a config is saved during this boot. */
  persistent: Versioned | undefined;
  stage = Stage.BOOTING;
  unmet: { name: string; reason: string }[] = [];
  isNodeReady = false;
  installer: 'unused' | 'running' | 'done' = 'unused';
  /** Ends the wait after which a config in try mode is reverted. */
  trial: AbortController | undefined;
  #published = '';
  #hasBeenReady = false;

  constructor(
    readonly machine: Machine,
    readonly system: System,
    config: MachineConfig,
    readonly neverReady: boolean,
  ) {
    this.power = scope(machine.cluster.signal);
    this.services = scope(this.power.signal);
    this.obstacle = machine.obstacleIn(system);
    this.active = { config, version: 1 };
    this.components = new Components(this);
    this.journal.kernel.add(`kern:  notice: [${this.startedAt.toISOString()}]: Linux (simulated), ${system.talos}\n`);
    this.journal.print('machined logger initialized');
  }

  get config(): MachineConfig {
    return this.active.config;
  }

  get isReady(): boolean {
    return this.stage === Stage.RUNNING && this.unmet.length === 0;
  }

  /** As ready as it will get: a boot with an obstacle never ends. */
  get isSettled(): boolean {
    const { obstacle } = this;
    if (!obstacle) return this.isReady;
    const areOthersUp = this.serviceList().every(({ id, isHealthy }) => isHealthy || id === obstacle.id);
    return areOthersUp && this.unmet.every(({ name }) => name === 'services');
  }

  runs(version: string): boolean {
    return atLeast(this.system.talos, version);
  }

  enter(stage: Stage): void {
    this.stage = stage;
    this.update();
  }

  activate(config: MachineConfig): void {
    this.active = { config, version: this.active.version + 1 };
    this.components.configure();
  }

  save(config: MachineConfig): void {
    this.machine.savedConfig = config;
    this.persistent = { config, version: (this.persistent?.version ?? 0) + 1 };
    this.changes.notify();
  }

  serviceList(): Service[] {
    const isUp = !this.services.signal.aborted;
    const steady = (id: string, isRunning: boolean) => ({ id, isRunning, isHealthy: isRunning });
    const { etcd } = this.machine;
    const kubelet = this.components.running.get('kubelet')?.state;
    const services = [
      steady('apid', true),
      steady('containerd', true),
      steady('cri', isUp),
      ...(etcd ? [{ id: 'etcd', isRunning: etcd.state !== 'stopped', isHealthy: etcd.isHealthy }] : []),
      {
        id: 'kubelet',
        isRunning: isUp && (kubelet === 'started' || kubelet === 'ready'),
        isHealthy: kubelet === 'started' ? undefined : isUp && kubelet === 'ready',
      },
      steady('machined', true),
      ...(etcd ? [steady('trustd', isUp)] : []),
      ...(this.obstacle ? [this.obstacle] : []),
    ];
    return services.map((service) =>
      this.machine.ailments.hasLapsed(this, service.id) ? { ...service, isHealthy: false } : service,
    );
  }

  /** Derives the machine's status anew, and tells all who watch. */
  update(): void {
    if (this.power.signal.aborted) return;
    if (this.stage === Stage.BOOTING && this.serviceList().every(({ isHealthy }) => isHealthy)) {
      this.stage = Stage.RUNNING;
    }
    // Talos checks nothing in the other stages, so a machine calls itself ready all through an upgrade.
    this.unmet = this.stage === Stage.BOOTING || this.stage === Stage.RUNNING ? this.#unmetConditions() : [];
    const status = { stage: this.stage, status: { ready: this.unmet.length === 0, unmetConditions: this.unmet } };
    if (JSON.stringify(status) !== this.#published) {
      this.#published = JSON.stringify(status);
      this.journal.publish(MachineStatusEventSchema, status);
    }
    if (this.isReady && !this.#hasBeenReady) {
      this.#hasBeenReady = true;
      this.machine.becameReady(this);
    }
    this.changes.notify();
    this.machine.kubelet.poke();
  }

  #unmetConditions() {
    const sick = this.serviceList().filter(({ id, isRunning, isHealthy }) =>
      isRunning ? !isHealthy : REQUIRED_SERVICES.includes(id),
    );
    const conditions = {
      services: sick.map(({ id, isRunning }) => `${id} ${isRunning ? 'not healthy' : 'not running'}`),
      staticPods: STATIC_PODS.flatMap((name) => {
        const problem = this.components.podProblem(name);
        return problem ? `kube-system/${name}-${this.machine.nodeName} ${problem}` : [];
      }),
      nodeReady: this.isNodeReady ? [] : [`node "${this.machine.nodeName}" is not ready`],
    };
    return Object.entries(conditions)
      .filter(([, reasons]) => reasons.length > 0)
      .map(([name, reasons]) => ({ name, reason: reasons.join(', ') }));
  }
}
