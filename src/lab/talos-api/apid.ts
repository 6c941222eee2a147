import { promisify } from 'node:util';
import { Server, ServerCredentials, type ServerWritableStream, status } from '@grpc/grpc-js';
import { inBackground, messageOf, scope } from '../changes.js';
import { hostPort } from '../host/addresses.js';
import { type Destination, Relay } from '../host/relay.js';
import type { Machine, TalosEndpoint } from '../machine/machine.js';
import { configMethods } from './apply-configuration.js';
import { containerMethods } from './containers.js';
import { etcdMethods } from './etcd-methods.js';
import { inspectionMethods } from './inspection-methods.js';
import { lifecycleMethods } from './lifecycle-methods.js';
import { type Method, RpcError } from './method.js';
import { route } from './router.js';
import { stateMethods } from './state-methods.js';
import { upgradeMethods } from './upgrade-methods.js';

const APID_PORT = 50000;
const SHUTDOWN_LIMIT_MS = 1000;
const METHODS = [
  ...inspectionMethods,
  ...containerMethods,
  ...upgradeMethods,
  ...lifecycleMethods,
  ...configMethods,
  ...etcdMethods,
  ...stateMethods,
];

type Stream = ServerWritableStream<Buffer, Uint8Array>;

/** A machine's Talos API endpoint: real gRPC with mutual TLS. */
export class Apid implements TalosEndpoint {
  readonly relay: Relay;
  /** Made at a boot's first connection, since most workers of a large lab are only ever reached through a proxy. */
  #backend: Promise<{ server: Server; at: Destination }> | undefined;

  constructor(private readonly machine: Machine) {
    this.relay = new Relay({ host: machine.address, port: APID_PORT }, async () => {
      this.#backend ??= this.#bind();
      return (await this.#backend).at;
    });
  }

  listen(): Promise<void> {
    return this.relay.listen();
  }

  stop(how: 'cleanly' | 'abruptly'): void {
    this.relay.refuse();
    if (how === 'abruptly') this.relay.cut();
    const shutDown = ({ server }: { server: Server }) => {
      const timer = setTimeout(() => server.forceShutdown(), how === 'cleanly' ? SHUTDOWN_LIMIT_MS : 0);
      server.tryShutdown(() => clearTimeout(timer));
    };
    if (this.#backend) inBackground(this.#backend.then(shutDown));
    this.#backend = undefined;
  }

  async #bind(): Promise<{ server: Server; at: Destination }> {
    const { address, spec, cluster } = this.machine;
    const { crt, key } = await cluster.secrets.talos.issue({ name: spec.hostname, hosts: [address, spec.hostname] });
    const server = new Server({ 'grpc.enable_channelz': 0, 'grpc.max_receive_message_length': 32 << 20 });
    for (const method of METHODS) {
      // On the wire a unary call is a stream of one reply.
      server.register(
        `/${method.desc.parent.typeName}/${method.desc.name}`,
        (stream: Stream) => inBackground(this.#serve(method, stream)),
        (reply: Uint8Array) => Buffer.from(reply),
        (request) => request,
        'serverStream',
      );
    }
    const identity = { cert_chain: Buffer.from(crt), private_key: Buffer.from(key) };
    const credentials = ServerCredentials.createSsl(Buffer.from(cluster.secrets.talos.pair.crt), [identity], true);
    const port = await promisify(server.bindAsync.bind(server))(hostPort(address, 0), credentials);
    return { server, at: { host: address, port } };
  }

  async #serve(method: Method, stream: Stream): Promise<void> {
    const { boot } = this.machine;
    const caller = scope(boot?.power.signal ?? AbortSignal.abort());
    let isOver = false;
    const end = (error?: unknown) => {
      if (isOver) return;
      isOver = true;
      const code = error instanceof RpcError ? error.code : status.UNKNOWN;
      if (error) stream.emit('error', { code, details: messageOf(error) });
      else stream.end();
      caller.abort();
    };
    const disconnect = () => end(new RpcError(status.UNAVAILABLE, 'error reading from server: EOF'));
    if (caller.signal.aborted) return disconnect();
    caller.signal.addEventListener('abort', disconnect);
    stream.on('cancelled', () => caller.abort());
    await route({
      method,
      endpoint: this.machine,
      request: stream.request,
      node: stream.metadata.get('node').flatMap(values),
      nodes: stream.metadata.get('nodes').flatMap(values),
      roles: [stream.getAuthContext().sslPeerCertificate?.subject.O ?? []].flat(),
      signal: caller.signal,
      send: (reply) => isOver || stream.write(reply),
      disconnect,
    }).then(() => end(), end);
  }
}

/** Node joins the values of a repeated header. */
function values(header: string | Buffer): string[] {
  return header.toString().split(/,\s*/);
}
