import type { Message } from '@bufbuild/protobuf';
import type { status } from '@grpc/grpc-js';

export interface TalosCall {
  /** Such as `MachineService/Reboot`, `LifecycleService/Upgrade` or `State/Get`. */
  method: string;
  /** The name of the node that the call is for. */
  node: string;
  request: Message;
  /** Breaks the caller's stream now. What the call has set going carries on. */
  disconnect: () => void;
}

/** Nothing lets the call go on; `drop` ends it as a lost connection does; a status fails it with that. */
export type Verdict = undefined | 'drop' | { code: status; message: string };

export type Hook = (call: TalosCall) => Verdict | Promise<Verdict> | void | Promise<void>;

export interface CallFilter {
  /** A full name, or only the part after the slash (`Upgrade` is both upgrade calls). */
  method?: string;
  node?: string;
}

export interface Interceptor extends CallFilter {
  when?: (call: TalosCall) => boolean;
  /** How many calls to intercept. Default: all. */
  times?: number;
  /** Runs before the call has any effect. */
  before?: Hook;
  /** Runs once the call has had its effect, or has failed, and before the caller hears anything. */
  after?: Hook;
}

function matches(filter: CallFilter, { method, node }: Required<CallFilter>): boolean {
  const isMethod = filter.method === undefined || `/${method}`.endsWith(`/${filter.method}`);
  return isMethod && (filter.node === undefined || filter.node === node);
}

/** Counts Talos calls, and lets a test step into them. */
export class Interceptors {
  readonly #remaining = new Map<Interceptor, number>();
  readonly #counts = new Map<string, { method: string; node: string; count: number }>();

  add(interceptor: Interceptor): () => void {
    this.#remaining.set(interceptor, interceptor.times ?? Number.POSITIVE_INFINITY);
    return () => void this.#remaining.delete(interceptor);
  }

  count(filter: CallFilter): number {
    return [...this.#counts.values()].reduce((sum, entry) => sum + (matches(filter, entry) ? entry.count : 0), 0);
  }

  /** Counts the call, and returns the interceptors that take it. */
  admit(call: TalosCall): Interceptor[] {
    const { method, node } = call;
    const key = `${method} ${node}`;
    this.#counts.set(key, { method, node, count: (this.#counts.get(key)?.count ?? 0) + 1 });
    const taking = [...this.#remaining].filter(
      ([interceptor, left]) => left > 0 && matches(interceptor, call) && (interceptor.when?.(call) ?? true),
    );
    for (const [interceptor, left] of taking) this.#remaining.set(interceptor, left - 1);
    return taking.map(([interceptor]) => interceptor);
  }
}
