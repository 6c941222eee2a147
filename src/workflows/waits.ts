import {
  ActivityCancellationType,
  ActivityFailure,
  type ActivityInterfaceFor,
  ApplicationFailure,
  CancellationScope,
  CancelledFailure,
  condition,
  proxyActivities,
  rootCause,
} from '@temporalio/workflow';
import type { Activities } from '../activities/index.js';
import { type Finding, NODE_REMOVED } from '../domain/finding.js';
import { type Call, digest, type Outcome, waiting } from '../domain/outcome.js';
import { Abandoned, catching, Fatal, Parked, Removed, Skipped, Stopped, unless } from './interruptions.js';
import type { Run } from './run.js';
import type { OpenWait, SkipRule } from './state.js';

export type Act = ActivityInterfaceFor<Activities>;
export type Attempt<T> = (act: Act, call: Call) => Promise<Outcome<T>>;

export interface Patience {
  /** Labels the activity in the Web UI, such as "drain w-1". */
  summary: string;
  /** The node whose work this is. Without one, it is the run's. */
  node?: string;
  /** After this much looking the wait is late, and blocks. `nodes.timeout` by default. */
  timeoutMs?: number;
  /** `node` by default for a node's work, and otherwise `never`. */
  onSkip?: SkipRule;
  /**
   * `reading` changes nothing, and is dropped at once when the run moves on. `change` is the default: it is cancelled
   * by abort, and waited for. `committed` is seen through. `best-effort` too, but is given up instead of blocking.
   */
  kind?: 'reading' | 'change' | 'committed' | 'best-effort';
  /** The longest that one activity waits before it reports back. */
  holdMs?: number;
}

const HOLD_MS = 60_000;
const FIRST_REPORT_MS = 1_500;
const NEXT_REPORT_MS = 10_000;
/** Beyond its hold, an activity's time is not held against the wait: the worker may have been unable to look. */
const LOOK_MS = 10_000;
/** A wait of this age is set aside for continue-as-new. A younger one is likely to end by itself. */
const PARK_AFTER_MS = 5 * 60_000;
const SLOWEST_POLL_MS = 5 * 60_000;

export function activities(summary: string, kind: Patience['kind'] = 'reading'): Act {
  const { TRY_CANCEL, WAIT_CANCELLATION_COMPLETED } = ActivityCancellationType;
  return proxyActivities<Activities>({
    summary,
    startToCloseTimeout: '2h',
    heartbeatTimeout: '8s',
    // After these, the failure is shown as a cause in `waitingOn`, and the wait goes on.
    retry: { initialInterval: '100ms', maximumAttempts: 3 },
    cancellationType: kind === 'reading' ? TRY_CANCEL : WAIT_CANCELLATION_COMPLETED,
  });
}

/**
 * Repeats an attempt until it is done, and shows its causes meanwhile. A wait that is late blocks the run, and still
 * goes on by itself when its cause clears. One that needs a person goes on at `retry`.
 */
export async function waitFor<T>(run: Run, patience: Patience, attempt: Attempt<T>): Promise<T> {
  const wait = new Wait(run, patience);
  try {
    return await wait.until(attempt);
  } catch (error) {
    wait.entry.parked = error instanceof Parked;
    throw error;
  } finally {
    if (!wait.entry.parked) run.state.waits = run.state.waits.filter((other) => other !== wait.entry);
  }
}

class Wait {
  readonly entry: OpenWait;
  readonly #timeoutMs: number;

  constructor(
    private readonly run: Run,
    private readonly patience: Patience,
  ) {
    const { summary, node, onSkip = node ? 'node' : 'never' } = patience;
    const key = node ?? summary;
    const parked = run.state.waits.find((wait) => wait.key === key);
    const now = Date.now();
    this.entry = parked ?? { key, node, onSkip, findings: [], since: now, changedAt: now, spentMs: 0, blocked: false };
    Object.assign(this.entry, { onSkip, parked: false });
    if (!parked) run.state.waits.push(this.entry);
    this.#timeoutMs = patience.timeoutMs ?? run.request.nodes.timeout;
  }

  async until<T>(attempt: Attempt<T>): Promise<T> {
    const { entry, run } = this;
    for (let first = true; ; first = false) {
      this.#obey();
      // Lateness is judged before the look, so the cluster always gets one more look before a timeout.
      const late = entry.spentMs >= this.#timeoutMs;
      const { retried } = entry;
      const began = Date.now();
      const outcome = await this.#look(attempt, late);
      if (!outcome) continue;
      const answeredMeanwhile = entry.retried !== retried || entry.skip !== undefined;

      if (outcome.kind === 'done') {
        // A node that is resumed repeats its earlier steps on the way to the one that it was waiting in.
        entry.parked = first && entry.node !== undefined && entry.findings.length > 0;
        return outcome.value;
      }
      if (outcome.findings.some(({ reason }) => reason === NODE_REMOVED) && entry.node) throw new Removed();
      if (digest(outcome.findings) !== digest(entry.findings)) entry.changedAt = Date.now();
      entry.findings = outcome.findings;
      if (answeredMeanwhile) continue;

      if (outcome.kind === 'blocked' || late) {
        if (this.patience.kind === 'best-effort' || run.aborting) throw new Abandoned(outcome.findings);
        await this.#block(outcome.kind === 'waiting' || outcome.recheck === true);
      } else {
        entry.blocked = false;
        // Activities hold before they report a wait. This keeps one that does not from flooding the history.
        if (Date.now() - began < 500) await this.#rest(1_000);
        entry.spentMs += Math.min(Date.now() - began, HOLD_MS + LOOK_MS);
      }
    }
  }

  /** Acts on a skip, and leaves when the run is leaving. */
  #obey(): void {
    const { entry, run } = this;
    if (entry.skip) {
      for (const node of entry.skip) run.skipNode(node);
      if (entry.onSkip !== 'named') throw new Skipped();
      Object.assign(entry, { skip: undefined, findings: [], blocked: false });
    }
    if (this.#stopping) throw new Stopped();
    if (entry.blocked && run.aborting) throw new Abandoned(entry.findings);
    if (this.#parking) throw new Parked();
  }

  get #stopping(): boolean {
    const { kind } = this.patience;
    return this.run.aborting && kind !== 'committed' && kind !== 'best-effort';
  }

  get #parking(): boolean {
    const { entry, run, patience } = this;
    if (run.aborting || patience.kind === 'best-effort' || !run.windingDown) return false;
    if (entry.blocked || (run.historyFull && entry.spentMs >= PARK_AFTER_MS)) return true;
    return patience.kind === 'reading' && !entry.node && run.state.stale;
  }

  async #look<T>(attempt: Attempt<T>, late: boolean): Promise<Outcome<T> | undefined> {
    const { entry, run, patience } = this;
    const shown = entry.findings.length > 0;
    const holdMs = entry.blocked ? 0 : Math.min(patience.holdMs ?? HOLD_MS, this.#timeoutMs - entry.spentMs);
    const call: Call = {
      ...run.call(),
      holdMs: Math.max(0, holdMs),
      quietMs: shown ? NEXT_REPORT_MS : FIRST_REPORT_MS,
      known: shown ? digest(entry.findings) : undefined,
      late: late || undefined,
      retried: entry.retried,
    };
    const act = activities(patience.summary, patience.kind ?? 'change');
    const interrupted = () =>
      entry.skip !== undefined || this.#stopping || (patience.kind === 'reading' && this.#parking);
    const outcome = unless(interrupted, () => attempt(act, call).catch((error: unknown) => this.#failure(error)));
    // An attempt may itself decide to stop, which is not ours to swallow.
    return outcome.catch((error: unknown) =>
      error instanceof Stopped && interrupted() ? undefined : Promise.reject(error),
    );
  }

  #failure(error: unknown): Outcome<never> {
    if (!(error instanceof ActivityFailure)) throw error;
    if (CancellationScope.current().consideredCancelled) throw new CancelledFailure('The wait was interrupted.');
    const { cause } = error;
    if (cause instanceof ApplicationFailure && cause.nonRetryable) {
      throw new Fatal([{ reason: cause.type ?? 'Failed', message: cause.message }]);
    }
    return waiting(workerError(this.patience.summary, error));
  }

  /** Waits in the workflow, holding no activity slot. The longer it has been, the less often it looks. */
  async #block(recheck: boolean): Promise<void> {
    const { entry } = this;
    entry.blocked = true;
    entry.retried = undefined;
    const pollMs = Math.min(Math.max((Date.now() - entry.since) / 10, 1_000), SLOWEST_POLL_MS);
    await this.#rest(recheck ? Math.round(pollMs) : undefined);
  }

  async #rest(ms: number | undefined): Promise<void> {
    const { entry, run } = this;
    const { blocked } = entry;
    const woken = () =>
      entry.blocked !== blocked || entry.skip !== undefined || this.#parking || (blocked && run.aborting);
    await (ms === undefined ? condition(woken) : condition(woken, ms, { summary: `before ${this.patience.summary}` }));
  }
}

/** Makes one wait that an operator may skip. It returns undefined if they do. */
export function waitOrPass<T>(run: Run, patience: Patience, attempt: Attempt<T>): Promise<T | undefined> {
  return catching(Skipped, waitFor(run, { ...patience, onSkip: 'pass' }, attempt));
}

/** Makes one wait that the run can do without. If it comes to nothing, its causes become warnings. */
export async function tryFor<T>(run: Run, patience: Patience, attempt: Attempt<T>): Promise<T | undefined> {
  try {
    return await waitOrPass(run, { ...patience, kind: 'best-effort' }, attempt);
  } catch (error) {
    if (!(error instanceof Abandoned || error instanceof Fatal)) throw error;
    run.warn(...error.findings);
    return undefined;
  }
}

/** Makes one call that the upgrade never depends on. Whatever goes wrong with it becomes a warning. */
export async function aside(run: Run, summary: string, work: (act: Act, call: Call) => Promise<Finding[]>) {
  try {
    run.warn(...(await work(activities(summary), run.call())));
  } catch (error) {
    if (!(error instanceof ActivityFailure)) throw error;
    run.warn(workerError(summary, error));
  }
}

function workerError(summary: string, error: ActivityFailure): Finding {
  return { reason: 'WorkerError', message: `The worker could not finish "${summary}": ${rootCause(error)}` };
}
