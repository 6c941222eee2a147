import { isIP, isIPv6 } from 'node:net';
import { checkServerIdentity } from 'node:tls';
import { Client, credentials } from '@grpc/grpc-js';
import type { TalosContext } from '../input/talosconfig.js';

const APID_PORT = '50000';
const MESSAGE_LIMIT = 32 * 1024 * 1024;

/** Reads any form that talosctl takes: a host, an IP address or a URL, with a port or without. */
export function parseEndpoint(text: string): { host: string; port: string } {
  if (isIPv6(text)) return { host: text, port: APID_PORT };
  // The URL parser drops a scheme's default port, so the address goes through it under a scheme that has none.
  const { hostname, port } = new URL(`apid://${text.replace(/^\w+:\/\//, '')}`);
  return { host: hostname.replace(/^\[|]$/g, ''), port: port || (text.startsWith('https://') ? '443' : APID_PORT) };
}

/** One apid, and the connection that is kept open to it. */
export class Endpoint {
  readonly host: string;
  readonly target: string;
  #client: Client | undefined;

  constructor(
    text: string,
    private readonly context: TalosContext,
  ) {
    const { host, port } = parseEndpoint(text);
    this.host = host;
    this.target = `${isIPv6(host) ? `[${host}]` : host}:${port}`;
  }

  get client(): Client {
    const { ca, key, crt } = this.context;
    this.#client ??= new Client(
      `dns:${this.target}`,
      credentials.createSsl(ca, key, crt, {
        checkServerIdentity: (_, certificate) => checkServerIdentity(this.host, certificate),
      }),
      {
        // TLS forbids an IP address as the server name. The certificate is still checked against the real host.
        ...(isIP(this.host) ? { 'grpc.ssl_target_name_override': 'talos' } : {}),
        'grpc.max_receive_message_length': MESSAGE_LIMIT,
        'grpc.initial_reconnect_backoff_ms': 100,
        'grpc.max_reconnect_backoff_ms': 500,
        // A replayed call could be a second install.
        'grpc.enable_retries': 0,
        'grpc.service_config_disable_resolution': 1,
        // Without this, a new client would be handed the connection that `disconnect` is meant to leave.
        'grpc.use_local_subchannel_pool': 1,
      },
    );
    return this.#client;
  }

  /** Calls under way run to their end. The next call opens a new connection. */
  disconnect(client = this.#client): void {
    if (client !== this.#client) return;
    this.#client = undefined;
    client?.close();
  }
}
