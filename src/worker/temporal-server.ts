import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { STATE_ATTRIBUTE } from '../api/cluster-upgrade.js';
import { Trouble } from '../api/finding.js';
import { findProgram } from '../programs/index.js';
import { freePort, isListening, LOOPBACK } from './ports.js';

export interface TemporalServerOptions {
  port: number;
  /** The SQLite file. Without one, everything is lost when the server stops. */
  database?: string;
  ui: boolean;
  /** More of the server's dynamic configuration. */
  dynamicConfig?: Record<string, unknown>;
  /** Settings of the SQLite file, such as `synchronous=off`. */
  pragmas?: string[];
}

export interface TemporalServer extends AsyncDisposable {
  address: string;
  uiUrl?: string;
  /** Settles with the server's last words when it has exited, for whatever reason. */
  exited: Promise<string>;
  stop(signal?: NodeJS.Signals): Promise<void>;
}

const START_DEV = ['server', 'start-dev', '--disable-config-file', '--disable-config-env', '--log-level=error'];

const DYNAMIC_CONFIG = {
  'frontend.enableServerVersionCheck': false,
  // The defaults suit a busy shared server. They add 80 ms to every activity and up to a second to every timer.
  'history.transferProcessorMaxPollRPS': 1000,
  'history.timerProcessorMaxPollRPS': 1000,
  'history.timerProcessorMaxTimeShift': '10ms',
  // These workers do the housekeeping of a large installation, and are much of what an idle server costs.
  'worker.historyScannerEnabled': false,
  'worker.taskQueueScannerEnabled': false,
  'system.enableParentClosePolicyWorker': false,
};

// Runs a command, and kills its process group once standard input closes. That happens however this process ends, so
// not even `kill -9` leaves a server that holds the port and the database.
const TETHER = 'exec 3<&0; (read -r _ <&3; kill -9 0) >/dev/null 2>&1 & exec "$@" </dev/null 3<&-';

const START_TIMEOUT_MS = 60_000;
const STOP_TIMEOUT_MS = 5000;
const LONGEST_WORDS = 200;

/** Starts the `temporal` program's own server on loopback, and waits until it can take workflows. */
export async function startTemporalServer(options: TemporalServerOptions, triesLeft = 3): Promise<TemporalServer> {
  const { port, database, ui, dynamicConfig, pragmas = [] } = options;
  const program = await findProgram('temporal');
  const address = `${LOOPBACK}:${port}`;
  if (await isListening({ host: LOOPBACK, port })) {
    throw new Trouble('needs-person', {
      reason: 'PortInUse',
      message: `Temporal cannot start, because something else listens on ${address}. Choose another port with --embedded-port.`,
    });
  }
  const uiPort = ui ? await freePort(port + 1000) : undefined;
  const args = [
    ...START_DEV,
    `--ip=${LOOPBACK}`,
    `--port=${port}`,
    `--search-attribute=${STATE_ATTRIBUTE}=Keyword`,
    uiPort ? `--ui-port=${uiPort}` : '--headless',
    ...(database ? [`--db-filename=${database}`] : []),
    ...pragmas.map((pragma) => `--sqlite-pragma=${pragma}`),
    ...Object.entries({ ...DYNAMIC_CONFIG, ...dynamicConfig }).map(
      ([key, value]) => `--dynamic-config-value=${key}=${JSON.stringify(value)}`,
    ),
  ];

  // Detached, so that Ctrl-C reaches only us, and the worker can say goodbye to a server that is still there.
  const child = spawn('/bin/sh', ['-c', TETHER, 'sh', program, ...args], {
    detached: true,
    stdio: 'pipe',
  });
  let output = '';
  let hasLostPort = false;
  child.stderr.on('data', (chunk) => {
    output += String(chunk);
    hasLostPort ||= output.includes('address already in use');
    output = output.slice(-2000);
  });
  const exited = once(child, 'close').then(() => lastWordsIn(output));
  const stop = async (signal: NodeJS.Signals = 'SIGTERM') => {
    child.kill(signal);
    const impatience = setTimeout(() => child.kill('SIGKILL'), STOP_TIMEOUT_MS);
    await exited;
    clearTimeout(impatience);
  };

  // It answers calls while some of its services may yet fail to start. It prints its addresses only once all are up.
  const isUp = once(child.stdout.resume(), 'data', { signal: AbortSignal.timeout(START_TIMEOUT_MS) }).catch(
    () => false,
  );
  // It picks its inner ports some time before it binds them. If one is taken meanwhile, it goes on, and then crashes.
  if (!(await Promise.race([isUp, exited.then(() => false)])) || hasLostPort) {
    await stop('SIGKILL');
    if (hasLostPort && triesLeft > 1) return startTemporalServer(options, triesLeft - 1);
    throw new Error(`Temporal did not start on ${address}: ${await exited}`);
  }
  const uiUrl = uiPort ? `http://${LOOPBACK}:${uiPort}` : undefined;
  return { address, uiUrl, exited, stop, [Symbol.asyncDispose]: () => stop() };
}

/** Go puts the cause of an error last, at times after a whole SQL statement. */
function lastWordsIn(output: string): string {
  const line = output.trim().split('\n').at(-1) || 'it gave no reason';
  return line.length > LONGEST_WORDS ? `…${line.slice(-LONGEST_WORDS)}` : line;
}
