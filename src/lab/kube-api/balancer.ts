import { Changes } from '../changes.js';
import { hostPort } from '../host/addresses.js';
import { Relay } from '../host/relay.js';

export const API_PORT = 6443;
const KUBEPRISM_PORT = 7445;

/** The ways to the API servers that are ready: the cluster's public address, and KubePrism for its own components. */
export class Balancer {
  readonly url: string;
  readonly internalUrl: string;
  readonly front: Relay;
  readonly #kubePrism: Relay;
  readonly #changes = new Changes();
  #backends: string[] = [];
  #turn = 0;

  constructor(
    readonly address: string,
    signal: AbortSignal,
  ) {
    this.url = `https://${hostPort(address, API_PORT)}`;
    this.internalUrl = `https://${hostPort(address, KUBEPRISM_PORT)}`;
    this.front = new Relay({ host: address, port: API_PORT }, async () => {
      const host = this.#pick();
      return host === undefined ? undefined : { host, port: API_PORT };
    });
    // One controller manager stands in for one per control plane. Those would restart with their node; holding its
    // connections until an API server is back spares it the long back-off that they would not have.
    this.#kubePrism = new Relay({ host: address, port: KUBEPRISM_PORT }, async () => ({
      host: await this.backend(signal),
      port: API_PORT,
    }));
  }

  async listen(): Promise<void> {
    await Promise.all([this.front.listen(), this.#kubePrism.listen()]);
  }

  admit(host: string): void {
    if (!this.#backends.includes(host)) this.#backends.push(host);
    this.#changes.notify();
  }

  serves(host: string): boolean {
    return this.#backends.includes(host);
  }

  eject(host: string): void {
    this.#backends = this.#backends.filter((backend) => backend !== host);
    this.front.cut(host);
    this.#kubePrism.cut(host);
    this.#changes.notify();
  }

  /** Calls `listener` when `host` stops being a backend. */
  onEjected(host: string, listener: () => void, signal: AbortSignal): void {
    this.#changes.subscribe(() => this.#backends.includes(host) || listener(), signal);
  }

  /** The next API server that is ready, as soon as there is one. */
  async backend(signal: AbortSignal): Promise<string> {
    for (;;) {
      const host = this.#pick();
      if (host !== undefined) return host;
      await this.#changes.until(() => this.#backends.length > 0, signal);
    }
  }

  close(): void {
    this.front.close();
    this.#kubePrism.close();
  }

  #pick(): string | undefined {
    return this.#backends[this.#turn++ % this.#backends.length];
  }
}
