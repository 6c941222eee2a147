import { metricMeter, workflowInfo } from '@temporalio/workflow';
import type { Finding } from '../domain/finding.js';
import type { Call } from '../domain/outcome.js';
import type { NodeProgress, NodeStep, RunOutcome } from '../domain/progress.js';
import type { Request } from '../domain/request.js';
import { type WindowState, windowAt } from '../domain/windows.js';
import { Parked, Stopped } from './interruptions.js';
import type { RunState } from './state.js';

const MOST_WARNINGS = 100;
const TIMED_STEPS: NodeStep[] = ['pulling', 'draining', 'installing', 'rebooting', 'verifying', 'updating'];

/** A run's state, and what follows from it. Message handlers record intent here; the main loop acts on it. */
export class Run {
  /** Aborting is never carried over continue-as-new, so it is not part of the state. */
  abort: { reason: string; cancelled: boolean } | undefined;
  /** Whether an abort has stopped waiting for the nodes in flight. */
  givenUp = false;
  /** Whether one node's failure is about to end the run, so that the others stop. */
  failing = false;
  outcome: RunOutcome | null = null;

  #busy = 0;
  #window: (WindowState & { of: Request['windows']; since: number }) | undefined;
  readonly #stepSince = new Map<string, number>();

  constructor(readonly state: RunState) {}

  /** The request in force. Nothing that reads it runs before one is accepted. */
  get request(): Request {
    if (!this.state.request) throw new Error('No request has been accepted yet.');
    return this.state.request;
  }

  get aborting(): boolean {
    return this.abort !== undefined;
  }

  get paused(): boolean {
    return this.state.pauseReason !== undefined;
  }

  get blocked(): boolean {
    return this.state.waits.some((wait) => wait.blocked);
  }

  get idle(): boolean {
    return this.state.flights.length === 0 && this.#busy === 0;
  }

  get hasPendingRequests(): boolean {
    return this.state.requests.some(({ verdict }) => verdict === 'pending');
  }

  get historyFull(): boolean {
    return workflowInfo().continueAsNewSuggested;
  }

  /** Whether the run should start nothing more, and leave its stage once nothing is in flight. */
  get windingDown(): boolean {
    return this.aborting || this.failing || this.state.stale || this.historyFull;
  }

  get window(): WindowState & { since: number } {
    const windows = this.state.request?.windows;
    const now = Date.now();
    if (!windows || this.state.runNow) return { open: true, since: now };
    if (this.#window?.of !== windows || now >= (this.#window.changesAt ?? Number.POSITIVE_INFINITY)) {
      this.#window = { ...windowAt(windows, now), of: windows, since: now };
    }
    return this.#window;
  }

  /** Whether nothing may pass its point of no return now. A node that is itself blocked keeps its place. */
  mustHold(node?: string): boolean {
    const blockedNodes = this.state.waits.flatMap((wait) => (wait.blocked && wait.node) || []);
    const troubleElsewhere = blockedNodes.length > 0 && !blockedNodes.includes(node ?? '');
    return this.aborting || this.failing || this.paused || !this.window.open || troubleElsewhere;
  }

  /** A place between steps at which the run can leave what it is doing. */
  checkpoint(): void {
    if (this.aborting) throw new Stopped();
    if (this.windingDown) throw new Parked();
  }

  /** Counts work that is not a node's flight, such as an API server's restart, as being in flight. */
  async whileBusy<T>(work: () => Promise<T>): Promise<T> {
    this.#busy += 1;
    try {
      return await work();
    } finally {
      this.#busy -= 1;
    }
  }

  /** Forgets the stage under way. Its nodes in flight are found again by their claims. */
  dropPlan(): void {
    Object.assign(this.state, { stage: undefined, stale: false, flights: [] } satisfies Partial<RunState>);
  }

  forgetParkedWaits(node?: string): void {
    this.state.waits = this.state.waits.filter((wait) => !wait.parked || (node !== undefined && wait.node !== node));
  }

  call(): Call {
    const { cluster, clusterId } = this.state;
    return { cluster, clusterId, run: workflowInfo().firstExecutionRunId, holdMs: 0, quietMs: 0 };
  }

  node(name: string): NodeProgress | undefined {
    return this.state.nodes.find((node) => node.name === name);
  }

  setStep(name: string, step: NodeStep): void {
    const node = this.node(name);
    if (!node || node.step === step) return;
    const since = this.#stepSince.get(name);
    if (since !== undefined && TIMED_STEPS.includes(node.step)) {
      const tags = { cluster: this.state.cluster, step: node.step };
      metricMeter
        .createHistogram('belay_step_duration', 'int', 'ms', 'Time that a node spent in a step')
        .record(Date.now() - since, tags);
    }
    this.#stepSince.set(name, Date.now());
    node.step = step;
  }

  /** Counts one step of the stage under way as done. */
  countStep(): void {
    const { state } = this;
    const progress = state.stages.find(({ kind, to }) => kind === state.stage?.kind && to === state.stage.to);
    if (progress) progress.done += 1;
    state.changed = true;
  }

  isSkipped(name: string): boolean {
    return this.state.limits.skipped.includes(name);
  }

  skipNode(name: string): void {
    if (!this.isSkipped(name)) this.state.limits.skipped.push(name);
    this.state.incomplete = true;
    this.setStep(name, 'skipped');
  }

  /** Keeps the latest warnings, each once. */
  warn(...findings: Finding[]): void {
    const kept = this.state.warnings.filter((old) => !findings.some(({ message }) => message === old.message));
    this.state.warnings = [...kept, ...findings].slice(-MOST_WARNINGS);
  }
}
