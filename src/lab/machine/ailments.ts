import { Changes, inBackground, scope, sleep } from '../changes.js';
import type { Boot } from './boot.js';
import type { Runnable } from './components.js';
import type { StaticPodName } from './config.js';
import type { Machine } from './machine.js';

export interface Lapse {
  /** The service that fails its health check. Default: `cri`. */
  service?: 'cri' | 'kubelet';
  /** Default: until it is ended. */
  forMs?: number;
  /** Begins this long after the machine's next boot turns ready. Default: at once, in this boot. */
  afterNextBootMs?: number;
}

/** What a test has made go wrong on one machine. It outlives reboots and new pods. */
export class Ailments {
  readonly changes = new Changes();
  readonly #crashLoops = new Map<Runnable, string>();
  readonly #singleCrashes = new Map<StaticPodName, string>();
  readonly #lapses = new Set<{ boot: Boot; service: string }>();
  #lastReady: Boot | undefined;

  constructor(private readonly machine: Machine) {}

  crashLoop(name: Runnable, error: string): () => void {
    this.#crashLoops.set(name, error);
    this.changes.notify();
    return () => {
      this.#crashLoops.delete(name);
      this.changes.notify();
    };
  }

  crashAtNextStart(name: StaticPodName, error: string): void {
    this.#singleCrashes.set(name, error);
  }

  /** The error with which a container that starts now is to exit, if any. */
  takeCrash(name: StaticPodName): string | undefined {
    const once = this.#singleCrashes.get(name);
    this.#singleCrashes.delete(name);
    return this.loopError(name) ?? once;
  }

  loopError(name: Runnable): string | undefined {
    return this.#crashLoops.get(name);
  }

  lapse(lapse: Lapse): () => void {
    const control = scope(this.machine.cluster.signal);
    inBackground(this.#playLapse(lapse, control));
    return () => control.abort();
  }

  hasLapsed(boot: Boot, service: string): boolean {
    return [...this.#lapses].some((lapse) => lapse.boot === boot && lapse.service === service);
  }

  becameReady(boot: Boot): void {
    this.#lastReady = boot;
    this.changes.notify();
  }

  async #playLapse({ service = 'cri', forMs, afterNextBootMs }: Lapse, control: AbortController): Promise<void> {
    const { machine } = this;
    const { signal } = control;
    if (afterNextBootMs !== undefined) {
      const past = [machine.boot, this.#lastReady];
      await this.changes.until(() => !past.includes(this.#lastReady), signal);
      await sleep(afterNextBootMs, signal);
    }
    const { boot } = machine;
    if (!boot) return control.abort();
    const lapse = { boot, service };
    this.#lapses.add(lapse);
    machine.record('lapse-started', service);
    boot.update();
    signal.addEventListener('abort', () => {
      this.#lapses.delete(lapse);
      machine.record('lapse-ended', service);
      boot.update();
    });
    if (forMs === undefined) return;
    await sleep(forMs, signal);
    control.abort();
  }
}
