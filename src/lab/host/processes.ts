import { type ChildProcess, spawn, spawnSync } from 'node:child_process';
import { closeSync, fstatSync, openSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

const DIE_WITH_PARENT = ['--pdeathsig', 'KILL', '--'];
const GRACE_MS = 3000;

/** One real program that the lab runs. */
export class Process {
  readonly exited: Promise<void>;

  constructor(
    private readonly child: ChildProcess,
    readonly logFile: string,
    private readonly logOffset: number,
  ) {
    this.exited = new Promise((resolve) => child.once('exit', () => resolve()).once('error', () => resolve()));
  }

  async kill(): Promise<void> {
    this.child.kill('SIGKILL');
    await this.exited;
  }

  async terminate(): Promise<void> {
    const timer = setTimeout(() => this.child.kill('SIGKILL'), GRACE_MS);
    this.child.kill('SIGTERM');
    await this.exited;
    clearTimeout(timer);
  }

  /** The log file from this run's start on. Later runs append to the same file. */
  output(): string {
    return readFileSync(this.logFile).subarray(this.logOffset).toString();
  }

  lastWords(): string {
    return `${readFileSync(this.logFile, 'utf8').trimEnd().split('\n').at(-1)} (see ${this.logFile})`;
  }
}

/** Starts the lab's programs, and sees to it that none outlives the lab. */
export class Processes {
  readonly #running = new Set<Process>();
  readonly #hasSetpriv = spawnSync('setpriv', [...DIE_WITH_PARENT, 'true']).status === 0;

  constructor(
    private readonly dir: string,
    private readonly signal: AbortSignal,
  ) {}

  start(name: string, program: string, flags: Record<string, string | number | boolean>): Process {
    this.signal.throwIfAborted();
    const args = Object.entries(flags).map(([flag, value]) => `--${flag}=${value}`);
    const logFile = join(this.dir, `${name}.log`);
    const log = openSync(logFile, 'a');
    const logOffset = fstatSync(log).size;
    const child = spawn(
      this.#hasSetpriv ? 'setpriv' : program,
      this.#hasSetpriv ? [...DIE_WITH_PARENT, program, ...args] : args,
      {
        stdio: ['ignore', log, log],
        // The user's proxy and ETCD_* settings must not reach these. Rarer collections shorten the API server's start.
        // etcd 3.4 runs well on arm64, but only when told to.
        env: { PATH: process.env.PATH, GOGC: '200', ETCD_UNSUPPORTED_ARCH: process.arch },
        // Ctrl-C should reach only the lab, which then stops its programs in order.
        detached: this.#hasSetpriv,
      },
    );
    closeSync(log);
    const started = new Process(child, logFile, logOffset);
    this.#running.add(started);
    void started.exited.then(() => this.#running.delete(started));
    return started;
  }

  async killAll(): Promise<void> {
    await Promise.all([...this.#running].map((running) => running.kill()));
  }
}
