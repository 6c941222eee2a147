/** A pull that has ended waits this long for someone to ask how: longer than a blocked run waits between looks. */
const KEPT_MS = 10 * 60_000;

export interface RunningPull {
  readonly startedAt: number;
  /** Resolves when the pull has ended, however it has. */
  readonly over: Promise<void>;
  result?: { error: unknown } | 'pulled';
  /** Stops the pull if it still runs, and forgets it, so that the next request starts another. */
  drop(): void;
}

/**
 * The pulls that this worker has under way. A pull outlives the activity that started it, so that the activity can
 * report who is slow, and the next one waits for the same pull. Losing them is harmless: a node keeps what it fetched.
 */
export class Pulls {
  readonly #running = new Map<string, RunningPull>();

  join(key: string, start: (signal: AbortSignal) => Promise<unknown>): RunningPull {
    const known = this.#running.get(key);
    if (known) return known;

    const control = new AbortController();
    const end = (result: RunningPull['result']) => {
      pull.result = result;
      // Whatever is left of it is no longer wanted.
      control.abort();
      setTimeout(() => pull.drop(), KEPT_MS).unref();
    };
    const pull: RunningPull = {
      startedAt: Date.now(),
      over: start(control.signal).then(
        () => end('pulled'),
        (error: unknown) => end({ error }),
      ),
      drop: () => {
        if (this.#running.get(key) === pull) this.#running.delete(key);
        control.abort();
      },
    };
    this.#running.set(key, pull);
    return pull;
  }

  close(): void {
    for (const pull of this.#running.values()) pull.drop();
  }
}
