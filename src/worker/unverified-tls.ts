import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage, request } from 'node:http';
import { isIP } from 'node:net';
import { type Duplex, pipeline } from 'node:stream';
import { connect } from 'node:tls';
import type { ConnectionSettings } from '../client/connection.js';
import { basicAuthorization, hostOf, loginOf } from '../network/address.js';
import { LOOPBACK, portOf } from './ports.js';

/**
 * A proxy on loopback that wraps the worker's connections in TLS, and takes any certificate from the server. It holds
 * the client's key, so it has a password that only this process knows, and it leads nowhere but to Temporal.
 */
export async function serveUnverifiedTls(settings: ConnectionSettings, outside: URL | undefined): Promise<URL> {
  const login = { username: 'belay', password: randomUUID() };
  const server = createServer((_, response) => response.writeHead(405).end());
  server.on('connect', ({ headers }: IncomingMessage, worker: Duplex) => {
    const hangUp = () => void worker.destroy();
    worker.on('error', hangUp);
    if (headers['proxy-authorization'] !== basicAuthorization(login)) return hangUp();
    dial(settings, outside).then((temporal) => {
      worker.write('HTTP/1.1 200 OK\r\n\r\n');
      pipeline(worker, temporal, worker, hangUp);
    }, hangUp);
  });
  await once(server.listen(0, LOOPBACK).unref(), 'listening');
  return new URL(`http://${login.username}:${login.password}@${LOOPBACK}:${portOf(server)}`);
}

async function dial({ address, tls }: ConnectionSettings, proxy: URL | undefined): Promise<Duplex> {
  const url = new URL(`tcp://${address}`);
  const { serverNameOverride: name = hostOf(url), clientCertPair: pair } = typeof tls === 'object' && tls ? tls : {};
  const socket = connect({
    ...(proxy ? { socket: await tunnel(proxy, address) } : { host: hostOf(url), port: Number(url.port) }),
    ...(pair && { cert: Buffer.from(pair.crt), key: Buffer.from(pair.key) }),
    servername: isIP(name) ? undefined : name,
    ALPNProtocols: ['h2'],
    rejectUnauthorized: false,
  });
  await once(socket, 'secureConnect');
  return socket.setNoDelay();
}

function tunnel(proxy: URL, address: string): Promise<Duplex> {
  const login = loginOf(proxy);
  const headers = { host: address, ...(login && { 'proxy-authorization': basicAuthorization(login) }) };
  return new Promise((resolve, reject) => {
    request(proxy.origin, { method: 'CONNECT', path: address, headers })
      .on('connect', ({ statusCode }, socket) => {
        if (statusCode === 200) return resolve(socket);
        socket.destroy();
        reject(new Error(`The proxy answered ${statusCode}.`));
      })
      .on('error', reject)
      .end();
  });
}
