import { addAbortListener, setMaxListeners } from 'node:events';
import type { Client } from '@temporalio/client';

/** The SDK's `withAbortSignal` leaves a listener on the signal for every call, so it is given one of its own. */
export async function abortable<T>(
  client: Client,
  signal: AbortSignal | undefined,
  calls: () => Promise<T>,
): Promise<T> {
  if (!signal) return calls();
  signal.throwIfAborted();
  const own = new AbortController();
  setMaxListeners(0, own.signal, signal);
  using _link = addAbortListener(signal, () => own.abort());
  return await client.withAbortSignal(own.signal, calls);
}
