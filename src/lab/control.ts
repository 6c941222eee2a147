import { once } from 'node:events';
import { closeSync, openSync } from 'node:fs';
import { readFile, rm } from 'node:fs/promises';
import { createServer, type IncomingMessage, request } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { messageOf } from './changes.js';
import { LabInputError } from './scenario.js';

export const REPORT_FILE = 'report.json';
const SOCKET = 'lab.sock';

/** What the socket can ask of a lab. */
interface Controlled {
  report(): object;
  addNode(name: string): Promise<void>;
  removeNode(name: string): Promise<void>;
  stopNode(name: string): Promise<void>;
  startNode(name: string): Promise<void>;
}
const NOBODY_THERE = ['ENOENT', 'ECONNREFUSED', 'ENOTDIR'];

export type NodeAction = 'add' | 'remove' | 'stop' | 'start';

function isNobodyThere(error: unknown): boolean {
  return error instanceof Error && 'code' in error && NOBODY_THERE.includes(String(error.code));
}

/** A socket's path may have about 100 bytes. By way of a descriptor it is short, however deep the directory lies. */
function openSocketPath(dir: string): { path: string; release: () => void } {
  const descriptor = openSync(dir, 'r');
  return { path: `/proc/self/fd/${descriptor}/${SOCKET}`, release: () => closeSync(descriptor) };
}

/** The answer of the lab that runs in `dir`, or undefined if none does. */
async function ask(dir: string, path: string): Promise<string | undefined> {
  let socket: ReturnType<typeof openSocketPath> | undefined;
  try {
    socket = openSocketPath(dir);
    const options = { socketPath: socket.path, method: 'POST', path, agent: false };
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      request(options, resolve).on('error', reject).end();
    });
    const answer = await text(response);
    if (response.statusCode === 200) return answer;
    throw response.statusCode === 400 ? new LabInputError(answer) : new Error(answer);
  } catch (error) {
    if (isNobodyThere(error)) return undefined;
    throw error;
  } finally {
    socket?.release();
  }
}

/** The report of the lab in `dir` as JSON text, whether that lab still runs or not. */
export async function fetchReport(dir: string): Promise<string> {
  try {
    return (await ask(dir, '/report')) ?? (await readFile(join(dir, REPORT_FILE), 'utf8'));
  } catch (error) {
    throw isNobodyThere(error) ? new LabInputError(`no lab has run in ${dir}`) : error;
  }
}

export async function changeNode(dir: string, action: NodeAction, name: string): Promise<void> {
  const answer = await ask(dir, `/${action}?${new URLSearchParams({ name }).toString()}`);
  if (answer === undefined) throw new LabInputError(`no lab is running in ${dir}`);
}

async function perform(lab: Controlled | undefined, url: URL): Promise<string> {
  if (url.pathname === '/ping') return '';
  if (!lab) throw new Error('the lab is still starting');
  const name = url.searchParams.get('name') ?? '';
  if (url.pathname === '/report') return JSON.stringify(lab.report(), null, 2);
  if (url.pathname === '/add') await lab.addNode(name);
  else if (url.pathname === '/remove') await lab.removeNode(name);
  else if (url.pathname === '/stop') await lab.stopNode(name);
  else if (url.pathname === '/start') await lab.startNode(name);
  else throw new LabInputError(`the lab cannot ${url.pathname.slice(1)}`);
  return '';
}

/** Serves `belay lab report` and `belay lab node` until `signal` ends. The socket also marks the directory as taken. */
export async function serveControl(dir: string, lab: () => Controlled | undefined, signal: AbortSignal): Promise<void> {
  if ((await ask(dir, '/ping')) !== undefined) throw new LabInputError(`a lab is already running in ${dir}`);
  await rm(join(dir, SOCKET), { force: true });
  const server = createServer((incoming, response) => {
    perform(lab(), new URL(incoming.url ?? '', 'http://lab')).then(
      (answer) => response.end(answer),
      (error: unknown) => response.writeHead(error instanceof LabInputError ? 400 : 500).end(messageOf(error)),
    );
  });
  const { path, release } = openSocketPath(dir);
  server.once('close', release);
  await once(server.listen({ path, signal }), 'listening', { signal });
}
