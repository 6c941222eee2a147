import { isDeepStrictEqual } from 'node:util';
import { inBackground, scope, sleep } from '../changes.js';
import { versionOf } from '../images.js';
import { runApiServer } from './api-server.js';
import type { Boot } from './boot.js';
import { type Component, type ComponentSettings, STATIC_PODS, type StaticPodName } from './config.js';
import { PullFailed } from './image-store.js';

export type Runnable = Exclude<Component, 'kube-proxy'>;

/** What Talos wants to run. Its version counts the changes since this boot. */
export interface Desired extends ComponentSettings {
  version: number;
}

export interface Running {
  spec: Desired;
  state: 'stopped' | 'unpullable' | 'started' | 'ready' | 'crashed';
  restarts: number;
}

/** Keeps the kubelet and the static pods of one boot in step with its config. */
export class Components {
  readonly desired = new Map<Runnable, Desired>();
  readonly running = new Map<Runnable, Running>();
  isApiServerServing = false;
  readonly #pending = new Map<Runnable, AbortController>();
  readonly #instances = new Map<Runnable, AbortController>();

  constructor(private readonly boot: Boot) {}

  configure(): void {
    const { boot } = this;
    for (const name of ['kubelet' as const, ...(boot.machine.etcd ? STATIC_PODS : [])]) {
      const settings = boot.config.settings(name, boot.system.talos);
      const version = this.desired.get(name)?.version ?? 0;
      if (isDeepStrictEqual(this.desired.get(name), { ...settings, version })) continue;
      const spec = { ...settings, version: version + 1 };
      this.desired.set(name, spec);
      this.#pending.get(name)?.abort();
      const pending = scope(boot.services.signal);
      this.#pending.set(name, pending);
      inBackground(this.#replace(name, spec, pending.signal));
    }
    boot.update();
  }

  /** The API server's pod has no probes, so it is Ready once started. The others' probes need it to serve. */
  isPodReady(name: StaticPodName): boolean {
    return this.running.get(name)?.state === 'ready' && (name === 'kube-apiserver' || this.isApiServerServing);
  }

  async #replace(name: Runnable, spec: Desired, signal: AbortSignal): Promise<void> {
    const { boot } = this;
    const { machine } = boot;
    const { scenario, referee } = machine.cluster;
    const version = versionOf(spec.image);
    const isRestart = spec.version > 1;
    signal.throwIfAborted();
    if (version && spec.enabled) referee.componentStarting(machine, name, version);
    if (isRestart) machine.record('component-restarting', `${name} ${spec.image}`);
    // Talos stops the kubelet at once, but an old static pod runs on until the kubelet notices its new spec.
    if (name === 'kubelet') this.#set(name, { spec, state: 'stopped', restarts: 0 });
    if (isRestart) await sleep(scenario.timing.kubelet, signal);
    if (name !== 'kubelet' && !isRestart) await boot.changes.until(() => machine.etcd?.state === 'joined', signal);

    this.#instances.get(name)?.abort();
    const instance = scope(boot.services.signal);
    this.#instances.set(name, instance);
    const report = (state: Running['state'], restarts = 0) => this.#set(name, { spec, state, restarts });
    const isPulled = spec.enabled && (await this.#pull(name, spec, signal));
    if (isPulled && version) machine.versions.set(name, version);
    if (!spec.enabled) machine.versions.delete(name);
    referee.componentStarted(machine, name);
    if (!spec.enabled) return this.#set(name, undefined);
    if (!isPulled || !version) return report('unpullable');

    if (isRestart) machine.record('component-started', `${name} ${spec.image}`);
    if (name === 'kube-apiserver') return runApiServer(boot, { ...spec, version }, report, instance.signal);
    if (name === 'kubelet') report('started');
    report('ready');
  }

  async #pull(name: Runnable, { image, version }: Desired, signal: AbortSignal): Promise<boolean> {
    const { images } = this.boot.machine;
    const store = name === 'kubelet' ? 'cri/system' : 'cri/k8s.io';
    // What a machine runs when the lab starts, or when it joins, is on its disk already.
    if (version === 1 && this.boot.machine.boots === 0) images.preload(store, image);
    try {
      await images.pull(store, image, signal);
      return true;
    } catch (error) {
      if (error instanceof PullFailed) return false;
      throw error;
    }
  }

  #set(name: Runnable, running: Running | undefined): void {
    if (running) this.running.set(name, running);
    else this.running.delete(name);
    this.boot.update();
  }
}
