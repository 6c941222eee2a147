import { type IncomingMessage, request as sendPlain } from 'node:http';
import { type RequestOptions, request as sendSecure } from 'node:https';

const CONNECT_TIMEOUT_MS = 10_000;

/** A failure before the server could hear the request, so that even a write can go to the next server. */
export class NotSent extends Error {
  override readonly name = 'NotSent';

  constructor(cause: unknown) {
    super('The request was not sent.', { cause });
  }
}

/** Sends one request. Once it is connected, the server may be silent for `timeoutMs`. */
export function exchange(
  url: URL,
  options: RequestOptions,
  body: string | undefined,
  timeoutMs: number,
): Promise<IncomingMessage> {
  const [send, connected] = url.protocol === 'https:' ? [sendSecure, 'secureConnect'] : [sendPlain, 'connect'];
  return new Promise((resolve, reject) => {
    const outgoing = send(url, options, resolve);
    const giveUp = () => outgoing.destroy(timedOut());
    // A request that still waits for a proxy's tunnel has no socket, so it has no timeout and reports no error.
    const impatience = setTimeout(
      () => {
        reject(new NotSent(timedOut()));
        giveUp();
      },
      Math.min(timeoutMs, CONNECT_TIMEOUT_MS),
    );
    let isConnected = false;
    const begin = () => {
      isConnected = true;
      clearTimeout(impatience);
      outgoing.setTimeout(timeoutMs, giveUp);
    };
    outgoing.on('socket', (socket) => (outgoing.reusedSocket ? begin() : socket.once(connected, begin)));
    outgoing.on('error', (error) => {
      clearTimeout(impatience);
      reject(isConnected ? error : new NotSent(error));
    });
    // Node sends the body of a DELETE unframed unless it is given the length.
    if (body !== undefined) outgoing.setHeader('content-length', Buffer.byteLength(body));
    outgoing.end(body);
  });
}

function timedOut(): Error {
  return Object.assign(new Error('timed out'), { code: 'ETIMEDOUT' });
}
