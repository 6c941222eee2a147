import { once, setMaxListeners } from 'node:events';
import type { Finding } from '../../api/finding.js';
import { type Budget, guards } from '../../domain/node/disruption.js';
import type { Refusal } from '../../domain/node/drain.js';
import { nextChange, type Watch } from '../../kubernetes/next-change.js';
import { evict, type Pod } from '../../kubernetes/pods.js';
import type { Cluster } from '../../operations/clusters.js';

/** As kubectl. */
const RETRY_MS = 5_000;
/** How long one look waits for a rest to end, before it reports that the drain is still held. */
const LOOK_MS = 1_000;

const paces = new WeakMap<Cluster, Map<string, DrainPace>>();

/**
 * Keeps a drain that is held from hammering the API server, and the webhooks behind it. It outlives the activities that
 * look at the node. Nothing rests on it for safety: it only ever repeats why a node is not clear.
 */
export class DrainPace {
  /** By the pod's UID. */
  readonly #refusals = new Map<string, { refusal: Refusal; at: number }>();
  #rest: { question: string; causes: Finding[]; over: AbortSignal } | undefined;

  private constructor(
    private readonly cluster: Cluster,
    private readonly node: string,
  ) {}

  static of(cluster: Cluster, node: string): DrainPace {
    const byNode = paces.get(cluster) ?? new Map<string, DrainPace>();
    const pace = byNode.get(node) ?? new DrainPace(cluster, node);
    paces.set(cluster, byNode.set(node, pace));
    return pace;
  }

  /** Lets these causes stand as the answer to a question, until something that is watched changes or a retry is due. */
  rest(question: string, causes: Finding[], watches: Watch[]): void {
    const end = new AbortController();
    setMaxListeners(0, end.signal);
    setTimeout(() => end.abort(), RETRY_MS).unref();
    for (const watch of watches) {
      // A watch that fails leaves it to the timer.
      nextChange(this.cluster.kubernetes, watch, end.signal).then(
        () => end.abort(),
        () => {},
      );
    }
    this.#rest = { question, causes, over: end.signal };
  }

  /** The causes that still stand after a moment's wait, if any do. */
  async standingCauses(question: string, cancelled: AbortSignal): Promise<Finding[] | undefined> {
    const rest = this.#rest;
    if (rest?.question !== question || rest.over.aborted) return undefined;
    const signal = AbortSignal.any([cancelled, AbortSignal.timeout(LOOK_MS)]);
    return once(rest.over, 'abort', { signal }).then(
      () => undefined,
      () => rest.causes,
    );
  }

  /** Evicts a pod, unless that was refused a moment ago and its budget has not opened since. */
  async evict(pod: Pod, budgets: Budget[]): Promise<Refusal | undefined> {
    const last = this.#refusals.get(pod.uid);
    const hasOpened =
      last?.refusal.by === 'budget' && budgets.every((budget) => !guards(budget, pod) || budget.disruptionsAllowed > 0);
    if (last && !hasOpened && performance.now() - last.at < RETRY_MS) return last.refusal;
    const refusal = await evict(this.cluster.kubernetes, pod);
    // Two budgets block the run, and whoever mends that expects the next look to see it.
    if (refusal && refusal.by !== 'two-budgets') this.#refusals.set(pod.uid, { refusal, at: performance.now() });
    return refusal;
  }

  forget(): void {
    paces.get(this.cluster)?.delete(this.node);
  }
}
