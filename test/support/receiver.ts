import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders } from 'node:http';
import { text } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import { LOOPBACK, portOf } from '../../src/worker/ports.js';

/** An HTTP server for the current test. It records requests, and answers with `statuses` in turn, the last for ever. */
export async function startReceiver(...statuses: (number | 'never')[]) {
  const requests: { path?: string; headers: IncomingHttpHeaders; body: ReturnType<typeof JSON.parse> }[] = [];
  const server = createServer((request, response) => {
    void text(request).then((body) => {
      const status = statuses[requests.length] ?? statuses.at(-1) ?? 200;
      requests.push({ path: request.url, headers: request.headers, body: body && JSON.parse(body) });
      if (status !== 'never') response.writeHead(status, { location: '/elsewhere' }).end(`Answer to ${request.url}`);
    });
  });
  await once(server.listen(0, LOOPBACK), 'listening');
  onTestFinished(() => {
    server.close();
    server.closeAllConnections();
  });
  return { url: `http://${LOOPBACK}:${portOf(server)}`, requests };
}
