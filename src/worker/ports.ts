import { once } from 'node:events';
import { connect, createServer, type NetConnectOpts, type Server } from 'node:net';

export const LOOPBACK = '127.0.0.1';

/** A loopback port that was free a moment ago: the preferred one if possible. */
export async function freePort(preferred = 0): Promise<number> {
  const server = createServer();
  try {
    await once(server.listen(preferred, LOOPBACK), 'listening');
    return portOf(server);
  } catch (error) {
    if (preferred === 0) throw error;
    return await freePort();
  } finally {
    await once(server.close(), 'close');
  }
}

export function portOf(server: Server): number {
  const address = server.address();
  if (address === null || typeof address === 'string') throw new Error('The server is not listening on a port.');
  return address.port;
}

export async function isListening(where: NetConnectOpts): Promise<boolean> {
  const socket = connect(where);
  try {
    await once(socket, 'connect');
    return true;
  } catch {
    return false;
  } finally {
    socket.destroy();
  }
}
