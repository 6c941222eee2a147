import { type Kubernetes, withQuery } from './client.js';

/** The objects of a listing, from the moment at which it was made. */
export interface Watch {
  path: string;
  resourceVersion: string | undefined;
  fieldSelector?: string;
}

/** Resolves when one of the objects changes, and rejects if the watch ends first. */
export async function nextChange({ transport }: Kubernetes, { path, ...query }: Watch, signal: AbortSignal) {
  const events = await transport.stream({ method: 'GET', path: withQuery(path, { ...query, watch: 'true' }), signal });
  for await (const _ of events) return;
  throw new Error(`The watch of ${path} ended.`);
}
