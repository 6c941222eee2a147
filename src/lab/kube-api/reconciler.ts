import { inBackground, messageOf, sleep } from '../changes.js';

const FIRST_RETRY_MS = 25;
const LAST_RETRY_MS = 1000;

/** Runs one pass at a time, so that its writes keep their order: again when poked meanwhile, and until it succeeds. */
export class Reconciler {
  lastError: string | undefined;
  #isDirty = false;
  #isRunning = false;

  constructor(
    private readonly pass: () => Promise<void>,
    private readonly signal: AbortSignal,
  ) {}

  poke(): void {
    this.#isDirty = true;
    if (this.#isRunning || this.signal.aborted) return;
    this.#isRunning = true;
    inBackground(Promise.resolve().then(() => this.#run()));
  }

  async #run(): Promise<void> {
    let retryMs = FIRST_RETRY_MS;
    while (this.#isDirty) {
      this.#isDirty = false;
      try {
        await this.pass();
        this.lastError = undefined;
      } catch (error) {
        this.lastError = messageOf(error);
        this.#isDirty = true;
        await sleep(retryMs, this.signal);
        retryMs = Math.min(2 * retryMs, LAST_RETRY_MS);
      }
    }
    this.#isRunning = false;
  }
}
