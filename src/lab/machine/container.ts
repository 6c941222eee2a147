import { randomBytes } from 'node:crypto';

/** One run of a static pod's program. */
export class Container {
  readonly id = randomBytes(32).toString('hex');
  readonly startedAt = new Date().toISOString();
  finishedAt: string | undefined;
  #text = '';
  #live: (() => string) | undefined;

  constructor(readonly image: string) {}

  get log(): string {
    return this.#live?.() ?? this.#text;
  }

  /** Takes the log from a real process, until the container exits. */
  attach(output: () => string): void {
    this.#live = output;
  }

  /** Adds a line in the format of Kubernetes' logger. */
  print(level: 'I' | 'E', source: string, message: string): void {
    const stamp = new Date().toISOString().replace(/^\d+-(\d+)-(\d+)T(.*)Z$/, '$1$2 $3');
    this.#text = `${this.log}${level}${stamp}000       1 ${source}] ${message}\n`;
    this.#live = undefined;
  }

  exit(): void {
    this.#text = this.log;
    this.#live = undefined;
    this.finishedAt = new Date().toISOString();
  }
}
