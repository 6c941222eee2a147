import { once } from 'node:events';
import { createServer, type IncomingMessage, request } from 'node:http';
import { connect } from 'node:net';
import { type Duplex, pipeline } from 'node:stream';
import { onTestFinished } from 'vitest';
import { LOOPBACK, portOf } from '../../src/worker/ports.js';

const LOGIN = 'me:hunter2@home';

/**
 * An HTTP proxy with a login, for the current test. It knows only `hosts`: names that resolve nowhere else, each for a
 * loopback address. Like most proxies, it takes plain HTTP as requests.
 */
export async function startProxy(hosts: Record<string, string> = {}) {
  /** Each host that it was asked for. */
  const asked = new Set<string>();
  const route = ({ headers }: IncomingMessage, { hostname }: URL) => {
    asked.add(hostname);
    return headers['proxy-authorization'] === `Basic ${btoa(LOGIN)}` ? hosts[hostname] : undefined;
  };
  const server = createServer((incoming, response) => {
    const url = new URL(incoming.url ?? '');
    const hostname = route(incoming, url);
    if (!hostname) return void response.writeHead(403).end();
    const { method, headers } = incoming;
    const outgoing = request(url, { hostname, method, headers }, (answer) => {
      answer.pipe(response.writeHead(answer.statusCode ?? 502, answer.headers));
    });
    pipeline(incoming, outgoing, () => {});
  });
  server.on('connect', (incoming: IncomingMessage, client: Duplex) => {
    const url = new URL(`tcp://${incoming.url}`);
    const host = route(incoming, url);
    client.on('error', () => {});
    if (!host) return void client.end('HTTP/1.1 403 Forbidden\r\n\r\n');
    client.write('HTTP/1.1 200 OK\r\n\r\n');
    pipeline(client, connect({ host, port: Number(url.port), noDelay: true }), client, () => {});
  });
  await once(server.listen(0, LOOPBACK), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const address = `${LOOPBACK}:${portOf(server)}`;
  return { address, url: `http://${encodeURIComponent(LOGIN).replace('%3A', ':')}@${address}`, asked };
}
