import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { cacheDirectory, findProgram } from '../../src/programs/index.js';
import { built } from './build.js';

export interface ProcessOptions {
  /** Added to a clean environment. Usually TEMPORAL_ADDRESS and TALOSCONFIG. */
  env?: Record<string, string>;
  input?: string;
}

export type Running = ReturnType<typeof start>;
export type Finished = Awaited<Running['exited']>;

// Built on import, so that the time is not taken from the first test.
// BELAY_MAIN names another build's cli/main.js, to show that a test fails on it.
const main = process.env.BELAY_MAIN ?? (await built('cli/main.js'));
const home = mkdtempSync(join(tmpdir(), 'belay-home-'));
const running = new Set<Running>();

function cleanUp() {
  for (const child of running) child.signal('SIGKILL');
  rmSync(home, { recursive: true, force: true, maxRetries: 5 });
}

// Scripts use this file too, and vitest cannot be imported outside a test run.
if (process.env.VITEST) (await import('vitest')).afterAll(cleanUp);
else process.on('exit', cleanUp);

function start(program: string, args: string[], { env, input }: ProcessOptions) {
  const child = spawn(program, args, {
    env: {
      PATH: process.env.PATH,
      HOME: home,
      BELAY_CACHE_DIR: cacheDirectory(),
      BELAY_DOWNLOAD_MIRROR: process.env.BELAY_DOWNLOAD_MIRROR,
      // A test that names no server must never find the developer's own on the default port.
      ...(env?.BELAY_EMBEDDED_PORT ? {} : { TEMPORAL_ADDRESS: '127.0.0.1:1' }),
      ...env,
    },
  });
  const text = { stdout: '', stderr: '', output: '' };
  for (const stream of ['stdout', 'stderr'] as const) {
    child[stream].setEncoding('utf8').on('data', (chunk) => {
      text[stream] += chunk;
      text.output += chunk;
      child.emit('output');
    });
  }
  child.stdin.on('error', () => {}).end(input);
  const exited = once(child, 'close').then(([code, signal]) => {
    running.delete(handle);
    return { code: code as number | null, signal, ...text, json: () => JSON.parse(text.stdout) };
  });
  const handle = {
    pid: child.pid,
    exited,
    /** Standard output and standard error so far, as they came. */
    log: () => text.output,
    signal: (signal: NodeJS.Signals) => child.kill(signal),
    stop(signal: NodeJS.Signals = 'SIGTERM') {
      child.kill(signal);
      return exited;
    },
    /** Waits until the log matches, and fails if the process ends first. */
    async printed(pattern: RegExp) {
      for (let isOver = false; ; ) {
        const match = pattern.exec(text.output);
        if (match) return match;
        if (isOver) throw new Error(`It ended without printing ${pattern}:\n${text.output}`);
        isOver = await Promise.race([once(child, 'output').then(() => false), exited.then(() => true)]);
      }
    },
    async [Symbol.asyncDispose]() {
      await this.stop('SIGKILL');
    },
  };
  running.add(handle);
  return handle;
}

/** Starts the built `belay`. Whatever still runs when the test file ends is killed. */
export async function startBelay(args: string[], options: ProcessOptions = {}): Promise<Running> {
  return start(process.execPath, [main, ...args], options);
}

/** Runs the built `belay` to its end. A non-zero exit is a result, not an error. */
export async function belay(args: string[], options: ProcessOptions = {}): Promise<Finished> {
  return (await startBelay(args, options)).exited;
}

/** Runs the real `temporal` CLI to its end. */
export async function temporalCli(args: string[], options: ProcessOptions = {}): Promise<Finished> {
  return start(await findProgram('temporal'), args, options).exited;
}

/** Starts `belay worker`, and waits until it polls. `monitoring` is the URL of its metrics and probes. */
export async function startWorker(options: ProcessOptions & { args?: string[] } = {}) {
  const worker = await startBelay(['worker', '--listen=127.0.0.1:0', ...(options.args ?? [])], options);
  const [, monitoring = ''] = await worker.printed(/"monitoring":"([^"]+)".*"Worker ready"/);
  return { ...worker, monitoring };
}

/** The variables that set a worker's clock off by this much. */
export function skewedClock(ms: number): Record<string, string> {
  return { NODE_OPTIONS: `--import=${new URL('skewed-clock.js', import.meta.url)}`, SKEW_MS: `${ms}` };
}
