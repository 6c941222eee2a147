import { setTimeout as sleep } from 'node:timers/promises';

/** A call that has ended waits this long for someone to ask how: longer than a blocked run waits between looks. */
const KEPT_MS = 10 * 60_000;
/** How long one look waits for a call before it reports that the call goes on. */
const LOOK_MS = 1_000;

export interface LongCall<T> {
  readonly startedAt: number;
  /** Resolves when the call has ended, however it has. */
  readonly over: Promise<void>;
  result?: { value: T } | { error: unknown };
  /** Tells the call to stop if it still runs, and forgets it, so that the next request starts another. */
  drop(): void;
}

/**
 * Calls that this worker has under way, and that can take minutes. One outlives the activity that started it, so that
 * the activity can report what is slow, and the next one waits for the same call. Nothing rests on them for safety.
 */
export class LongCalls<T> {
  readonly #running = new Map<string, LongCall<T>>();

  find(key: string): LongCall<T> | undefined {
    return this.#running.get(key);
  }

  join(key: string, start: (signal: AbortSignal) => Promise<T>): LongCall<T> {
    const known = this.find(key);
    if (known) return known;

    const control = new AbortController();
    const end = (result: LongCall<T>['result']) => {
      call.result = result;
      // Whatever is left of it is no longer wanted.
      control.abort();
      setTimeout(() => call.drop(), KEPT_MS).unref();
    };
    const call: LongCall<T> = {
      startedAt: Date.now(),
      over: start(control.signal).then(
        (value) => end({ value }),
        (error: unknown) => end({ error }),
      ),
      drop: () => {
        if (this.#running.get(key) === call) this.#running.delete(key);
        control.abort();
      },
    };
    this.#running.set(key, call);
    return call;
  }

  close(): void {
    for (const call of this.#running.values()) call.drop();
  }
}

export async function waitBriefly(calls: LongCall<unknown>[]): Promise<void> {
  await Promise.race([Promise.all(calls.map(({ over }) => over)), sleep(LOOK_MS, undefined, { ref: false })]);
}

/** Takes the result of a call that ends soon, or throws its error. Returns nothing while the call goes on. */
export async function collectResult<T>(call: LongCall<T>): Promise<{ value: T } | undefined> {
  await waitBriefly([call]);
  if (!call.result) return undefined;
  call.drop();
  if ('error' in call.result) throw call.result.error;
  return call.result;
}
