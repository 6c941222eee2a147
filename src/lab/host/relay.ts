import { once } from 'node:events';
import { connect, createServer, type Server, type Socket } from 'node:net';
import { inBackground } from '../changes.js';

export interface Destination {
  host: string;
  port: number;
}

interface Link {
  client: Socket;
  server?: Socket;
  host?: string;
  isSilent: boolean;
}

/** A TCP listener in front of real servers, with which the lab refuses, cuts or swallows connections. */
export class Relay {
  readonly #links = new Set<Link>();
  #listener: Server | undefined;
  #isSilent = false;

  constructor(
    private readonly at: Destination,
    private readonly route: () => Promise<Destination | undefined>,
  ) {}

  get isSilent(): boolean {
    return this.#isSilent;
  }

  async listen(): Promise<void> {
    if (this.#listener) return;
    this.#listener = createServer({ noDelay: true }, (client) => inBackground(this.#accept(client)));
    await once(this.#listener.listen(this.at), 'listening');
  }

  refuse(): void {
    this.#listener?.close();
    this.#listener = undefined;
  }

  /** Resets the connections to `host`, or all of them. Silent ones stay silent. */
  cut(host?: string): void {
    for (const link of this.#links) {
      if (!link.isSilent && (host === undefined || link.host === host)) link.client.destroy();
    }
  }

  /** Swallows all traffic until the returned function is called. Connections from before that never answer again. */
  silence(): () => void {
    this.#isSilent = true;
    for (const link of this.#links) {
      link.isSilent = true;
      link.client.unpipe().resume();
      link.server?.unpipe().destroy();
    }
    return () => {
      this.#isSilent = false;
    };
  }

  close(): void {
    this.refuse();
    for (const { client } of this.#links) client.destroy();
  }

  async #accept(client: Socket): Promise<void> {
    const link: Link = { client, isSilent: this.#isSilent };
    this.#links.add(link);
    client.on('error', () => client.destroy());
    client.on('close', () => {
      this.#links.delete(link);
      link.server?.destroy();
    });
    const destination = link.isSilent ? undefined : await this.route();
    if (link.isSilent) client.resume();
    else if (!destination || client.destroyed) client.destroy();
    else {
      link.host = destination.host;
      link.server = connect({ ...destination, noDelay: true });
      link.server.on('error', () => link.isSilent || client.destroy());
      client.pipe(link.server).pipe(client);
    }
  }
}
