import { sleep } from '../changes.js';
import { isPublished, normalised, pinned } from '../images.js';
import type { Machine } from './machine.js';

/**
 * A containerd instance and a namespace in it. They share nothing: the legacy `ImagePull` fills the CRI instance,
 * so it does not spare the legacy `Upgrade`, which uses the system instance, a pull of its own.
 */
export type Store = `${'system' | 'cri'}/${'system' | 'k8s.io'}`;

export class PullFailed extends Error {}

export class ImageStore {
  readonly #onDisk = new Map<string, string>();

  constructor(private readonly machine: Machine) {}

  /** The reference under which an image was pulled, given a name that the store knows it by. */
  find(store: Store, name: string): string | undefined {
    return this.#contents(store)?.get(`${store} ${name}`);
  }

  preload(store: Store, reference: string): void {
    for (const name of [normalised(reference), pinned(reference)])
      this.#contents(store)?.set(`${store} ${name}`, reference);
  }

  async pull(store: Store, reference: string, signal: AbortSignal): Promise<void> {
    signal.throwIfAborted();
    if (this.find(store, normalised(reference))) return;
    const { timing, missingImages } = this.machine.cluster.scenario;
    if (!isPublished(reference, missingImages)) {
      this.machine.record('pull-failed', reference);
      throw new PullFailed(`failed to resolve reference "${reference}": ${reference}: not found`);
    }
    this.machine.record('pull-started', reference);
    await sleep(this.machine.spec.pullTime ?? timing.pull, signal);
    this.preload(store, reference);
    this.machine.record('pulled', reference);
  }

  #contents(store: Store): Map<string, string> | undefined {
    return store.startsWith('cri/') ? this.#onDisk : this.machine.boot?.images;
  }
}
