import { setMaxListeners } from 'node:events';
import { setTimeout as delay } from 'node:timers/promises';

/** Tells waiters that some state changed, so that nothing in the lab has to poll its own memory. */
export class Changes {
  readonly #listeners = new Set<() => void>();

  notify(): void {
    for (const listener of this.#listeners) listener();
  }

  subscribe(listener: () => void, signal: AbortSignal): void {
    if (signal.aborted) return;
    this.#listeners.add(listener);
    signal.addEventListener('abort', () => this.#listeners.delete(listener), { once: true });
  }

  async until(holds: () => boolean, signal: AbortSignal): Promise<void> {
    signal.throwIfAborted();
    if (holds()) return;
    const wait = scope(signal);
    this.subscribe(() => holds() && wait.abort(), wait.signal);
    await aborted(wait.signal);
    signal.throwIfAborted();
  }
}

/** A controller that ends with any parent. Unlike `AbortSignal.any`, it lets go of its parents when it ends. */
export function scope(...parents: AbortSignal[]): AbortController {
  const controller = new AbortController();
  setMaxListeners(0, controller.signal);
  const end = () => controller.abort();
  for (const parent of parents) parent.addEventListener('abort', end, { once: true });
  controller.signal.addEventListener('abort', () => {
    for (const parent of parents) parent.removeEventListener('abort', end);
  });
  if (parents.some((parent) => parent.aborted)) end();
  return controller;
}

/** Runs `task` with a signal that also ends after `ms`. */
export async function within<T>(
  ms: number,
  parent: AbortSignal,
  task: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const limit = scope(parent);
  const timer = setTimeout(() => limit.abort(), ms);
  try {
    return await task(limit.signal);
  } finally {
    clearTimeout(timer);
    limit.abort();
  }
}

export function aborted(signal: AbortSignal): Promise<void> {
  if (signal.aborted) return Promise.resolve();
  return new Promise((resolve) => signal.addEventListener('abort', () => resolve(), { once: true }));
}

export function sleep(ms: number, signal: AbortSignal): Promise<void> {
  return delay(ms, undefined, { signal });
}

export function isAbort(error: unknown): boolean {
  return error instanceof Error && error.name === 'AbortError';
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Being cut short by a power-off is normal for the lab's tasks; any other failure is a bug in the lab. */
export function inBackground(task: Promise<unknown>): void {
  task.catch((error: unknown) => {
    if (!isAbort(error)) process.emitWarning(error instanceof Error ? error : String(error));
  });
}
