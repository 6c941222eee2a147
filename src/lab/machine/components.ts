import { isDeepStrictEqual } from 'node:util';
import { inBackground, scope, sleep } from '../changes.js';
import { versionOf } from '../images.js';
import type { Boot } from './boot.js';
import { type Component, type ComponentSettings, STATIC_PODS, type StaticPodName } from './config.js';
import type { Container } from './container.js';
import { PullFailed } from './image-store.js';
import { runStaticPod } from './static-pod-runner.js';

export type Runnable = Exclude<Component, 'kube-proxy'>;

/** What Talos wants to run. */
export interface Desired extends ComponentSettings {
  /** Counts the changes to its own settings since this boot. */
  version: number;
  /** The API server's only: the versions of the files that Talos renders for the control plane, strung together. */
  fileVersion: string | undefined;
}

export interface Running {
  spec: Desired;
  state: 'stopped' | 'creating' | 'unpullable' | 'started' | 'ready' | 'crashed';
  restarts: number;
  /** A static pod's current container, after the one that exited last, if there is one. */
  containers: Container[];
}

/** Keeps the kubelet and the static pods of one boot in step with its config. */
export class Components {
  readonly desired = new Map<Runnable, Desired>();
  readonly running = new Map<Runnable, Running>();
  isApiServerServing = false;
  hasApiServerServed = false;
  readonly #versions = new Map<string, { content: unknown; version: number }>();
  readonly #pending = new Map<Runnable, AbortController>();
  readonly #instances = new Map<Runnable, AbortController>();

  constructor(private readonly boot: Boot) {}

  configure(): void {
    const { boot } = this;
    for (const name of ['kubelet' as const, ...(boot.machine.etcd ? STATIC_PODS : [])]) {
      const settings = boot.config.settings(name, boot.system.talos);
      const fileVersion = name === 'kube-apiserver' ? this.#fileVersion() : undefined;
      const spec = { ...settings, version: this.#versionOf(name, settings), fileVersion };
      const isRestart = this.desired.has(name);
      if (isDeepStrictEqual(this.desired.get(name), spec)) continue;
      this.desired.set(name, spec);
      this.#pending.get(name)?.abort();
      const pending = scope(boot.services.signal);
      this.#pending.set(name, pending);
      inBackground(this.#replace(name, spec, isRestart, pending.signal));
    }
    boot.update();
  }

  /** A pod without probes is Ready once started. The others' probes need the API server to have served. */
  isPodReady(name: StaticPodName): boolean {
    const running = this.running.get(name);
    if (running?.state !== 'ready') return false;
    return name === 'kube-apiserver' ? !running.spec.hasProbes || this.isApiServerServing : this.hasApiServerServed;
  }

  /** What the machine's status says of a pod. It does not miss one that is not there. */
  podProblem(name: StaticPodName): string | undefined {
    const state = this.running.get(name)?.state ?? 'stopped';
    if (state === 'stopped' || this.isPodReady(name)) return undefined;
    return state === 'creating' || state === 'unpullable' ? 'pending' : 'not ready';
  }

  #versionOf(resource: string, content: unknown): number {
    const known = this.#versions.get(resource);
    if (known && isDeepStrictEqual(known.content, content)) return known.version;
    const version = (known?.version ?? 0) + 1;
    this.#versions.set(resource, { content, version });
    return version;
  }

  /** The scheduler's settings count as one of the files, image and all, so a new scheduler restarts the API server. */
  #fileVersion(): string {
    const { config, system } = this.boot;
    const files = config.apiServerFiles.map((content, index) => this.#versionOf(`file ${index}`, content));
    return [...files, this.#versionOf('kube-scheduler', config.settings('kube-scheduler', system.talos))].join('');
  }

  async #replace(name: Runnable, spec: Desired, isRestart: boolean, signal: AbortSignal): Promise<void> {
    const { boot } = this;
    const { machine } = boot;
    const { scenario, referee } = machine.cluster;
    const { timing } = scenario;
    const version = versionOf(spec.image);
    const enter = (state: Running['state']) => this.#set(name, { spec, state, restarts: 0, containers: [] });
    signal.throwIfAborted();
    if (version && spec.enabled) referee.componentStarting(machine, name, version);
    if (isRestart) machine.record('component-restarting', `${name} ${spec.image}`);
    // Talos stops the kubelet at once, but an old static pod runs on until the kubelet notices its new spec.
    if (name === 'kubelet') enter('stopped');
    if (isRestart) await sleep(timing.kubelet, signal);
    if (name !== 'kubelet' && !isRestart) await boot.changes.until(() => machine.etcd?.state === 'joined', signal);

    if (name === 'kube-apiserver') referee.apiServerStopping(machine, 'reconfiguring');
    this.#instances.get(name)?.abort();
    const instance = scope(boot.services.signal);
    this.#instances.set(name, instance);
    if (name !== 'kubelet' && isRestart && spec.enabled) {
      enter('stopped');
      await sleep(timing.staticPodGap, signal);
      enter('creating');
      await sleep(timing.staticPodStart, signal);
    }
    const isPulled = spec.enabled && (await this.#pull(name, spec, signal));
    if (isPulled && version) machine.versions.set(name, version);
    if (!spec.enabled) machine.versions.delete(name);
    referee.componentStarted(machine, name);
    if (!spec.enabled) return this.#set(name, undefined);
    if (!isPulled || !version) return enter('unpullable');

    if (isRestart) machine.record('component-started', `${name} ${spec.image}`);
    if (name !== 'kubelet') {
      const report = (status: Omit<Running, 'spec'>) => this.#set(name, { spec, ...status });
      return runStaticPod({ boot, name, spec, version, report }, instance.signal);
    }
    if (machine.ailments.loopError(name) !== undefined) enter('crashed');
    await machine.ailments.changes.until(() => machine.ailments.loopError(name) === undefined, signal);
    enter('started');
    enter('ready');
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
