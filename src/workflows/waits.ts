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
import { type Finding, NODE_REMOVED } from '../api/finding.js';
import { digest, type Outcome, type PollOptions, waiting } from '../api/outcome.js';
import { isReason } from '../api/reasons.js';
import { Abandoned, catching, Fatal, Parked, Removed, Skipped, Stopped, unless } from './interruptions.js';
import type { Run } from './run.js';
import type { OpenWait, SkipRule } from './state.js';

export type Act = ActivityInterfaceFor<Activities>;
export type Attempt<T> = (act: Act, call: PollOptions) => Promise<Outcome<T>>;

export interface Patience {
  /** Labels the activity in the Web UI, such as "drain w-1". */
  summary: string;
  /** The node whose work this is. Without one, it is the run's. */
  node?: string;
  /** After this much looking the wait is late, and blocks. `nodes.timeout` by default. */
  timeoutMs?: number;
  /** How long a late wait goes on before it blocks, for a step that does something about being late. */
  graceMs?: number;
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
const SHORTEST_LOOK_MS = 1_000;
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
  #lateAfterMs: number;

  constructor(
    private readonly run: Run,
    private readonly patience: Patience,
  ) {
    const { summary, node, onSkip = node ? 'node' : 'never' } = patience;
    const earlier = run.state.waits.find((wait) => wait.summary === summary);
    const now = Date.now();
    const fresh = { summary, node, onSkip, findings: [], since: now, changedAt: now, spentMs: 0, blocked: false };
    this.entry = earlier ?? fresh;
    this.entry.parked = false;
    if (!earlier) run.state.waits.push(this.entry);
    this.#timeoutMs = patience.timeoutMs ?? run.request.nodes.timeout;
    this.#lateAfterMs = this.#timeoutMs;
  }

  async until<T>(attempt: Attempt<T>): Promise<T> {
    const { entry, run } = this;
    for (;;) {
      this.#obey();
      const { spentMs } = entry;
      const call = this.#call();
      const began = Date.now();
      const outcome = await this.#look(attempt, call);
      if (!outcome) continue;
      if (outcome.kind === 'done') return outcome.value;

      this.#show(outcome.findings);
      if (entry.retried !== call.retried || this.#skipped) continue;
      this.#lateAfterMs = (outcome.kind === 'waiting' ? outcome.timeoutMs : undefined) ?? this.#timeoutMs;
      // Only the time before this look counts, so the cluster always gets one more look before a timeout.
      if (outcome.kind === 'blocked' || spentMs >= this.#blockAfterMs) {
        if (this.patience.kind === 'best-effort' || run.aborting) throw new Abandoned(outcome.findings);
        await this.#block(outcome.kind === 'waiting' || outcome.recheck === true);
      } else {
        entry.blocked = false;
        // Activities hold before they report a wait. This keeps one that does not from flooding the history.
        if (Date.now() - began < SHORTEST_LOOK_MS / 2) await this.#rest(SHORTEST_LOOK_MS);
        entry.spentMs += Math.min(Date.now() - began, call.holdMs + LOOK_MS);
      }
    }
  }

  get #blockAfterMs(): number {
    return this.#lateAfterMs + (this.patience.graceMs ?? 0);
  }

  /** Leaves when an operator says so, or when the run is leaving. */
  #obey(): void {
    if (this.#skipped) throw new Skipped();
    if (this.#stopping) throw new Stopped();
    if (this.entry.blocked && this.run.aborting) throw new Abandoned(this.entry.findings);
    if (this.#parking) throw new Parked();
  }

  /** A node's skip holds for its later steps too, since the step that was waiting may have ended just then. */
  get #skipped(): boolean {
    const { node, onSkip, passed = false } = this.entry;
    return passed || (onSkip === 'node' && node !== undefined && this.run.isSkipped(node));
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

  #call(): PollOptions {
    const { findings, spentMs, blocked, retried } = this.entry;
    const shown = findings.length > 0;
    const late = spentMs >= this.#lateAfterMs;
    const leftMs = blocked ? 0 : (late ? this.#blockAfterMs : this.#lateAfterMs) - spentMs;
    return {
      ...this.run.call(),
      holdMs: Math.max(0, Math.min(this.patience.holdMs ?? HOLD_MS, leftMs)),
      quietMs: shown ? NEXT_REPORT_MS : FIRST_REPORT_MS,
      known: shown ? digest(findings) : undefined,
      late: late || undefined,
      retried,
    };
  }

  /** Returns nothing if the look was interrupted. */
  async #look<T>(attempt: Attempt<T>, call: PollOptions): Promise<Outcome<T> | undefined> {
    const { summary, kind = 'change' } = this.patience;
    const act = activities(summary, kind);
    const interrupted = () => this.#skipped || this.#stopping || (kind === 'reading' && this.#parking);
    const outcome = unless(interrupted, () => attempt(act, call).catch((error: unknown) => this.#failure(error)));
    // An attempt may itself decide to stop, which is not ours to swallow.
    return outcome.catch((error: unknown) =>
      error instanceof Stopped && interrupted() ? undefined : Promise.reject(error),
    );
  }

  #show(findings: Finding[]): void {
    const { entry } = this;
    if (entry.node && findings.some(({ reason }) => reason === NODE_REMOVED)) throw new Removed();
    // A resumed node passes through its earlier steps at once. If it waits in another, the parked one is out of date.
    if (entry.node) this.run.forgetParkedWaits(({ node }) => node === entry.node);
    if (digest(findings) !== digest(entry.findings)) entry.changedAt = Date.now();
    entry.findings = findings;
  }

  #failure(error: unknown): Outcome<never> {
    if (!(error instanceof ActivityFailure)) throw error;
    if (CancellationScope.current().consideredCancelled) throw new CancelledFailure('The wait was interrupted.');
    const { cause } = error;
    if (cause instanceof ApplicationFailure && cause.nonRetryable) {
      throw new Fatal([{ reason: isReason(cause.type) ? cause.type : 'Failed', message: cause.message }]);
    }
    return waiting(workerError(this.patience.summary, error));
  }

  /** Waits in the workflow, holding no activity slot. The longer it has been, the less often it looks. */
  async #block(recheck: boolean): Promise<void> {
    const { entry } = this;
    entry.blocked = true;
    entry.retried = undefined;
    const pollMs = Math.min(Math.max((Date.now() - entry.since) / 10, SHORTEST_LOOK_MS), SLOWEST_POLL_MS);
    await this.#rest(recheck ? Math.round(pollMs) : undefined);
  }

  async #rest(ms: number | undefined): Promise<void> {
    const { entry, run } = this;
    const { blocked } = entry;
    const woken = () => entry.blocked !== blocked || this.#skipped || this.#parking || (blocked && run.aborting);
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
export async function aside(run: Run, summary: string, work: (act: Act, call: PollOptions) => Promise<Finding[]>) {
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
