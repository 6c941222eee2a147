import { isIP } from 'node:net';
import { checkServerIdentity } from 'node:tls';
import { Client, credentials } from '@grpc/grpc-js';
import { parseEndpoint, type TalosContext } from '../input/talosconfig.js';
import { hostPort } from '../network/address.js';
import { grpcProxyFor, grpcRoute } from '../network/grpc.js';

const MESSAGE_LIMIT = 32 * 1024 * 1024;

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
    this.target = hostPort(host, port);
  }

  get proxy(): URL | undefined {
    return grpcProxyFor(this.target, this.context.proxyUrl);
  }

  get client(): Client {
    if (this.#client) return this.#client;
    const { ca, key, crt } = this.context;
    const { dial, options } = grpcRoute(this.target, this.proxy);
    this.#client = new Client(
      `dns:${dial}`,
      credentials.createSsl(ca, key, crt, {
        checkServerIdentity: (_, certificate) => checkServerIdentity(this.host, certificate),
      }),
      {
        ...options,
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
