import { metricMeter, workflowInfo } from '@temporalio/workflow';
import type { Finding } from '../api/finding.js';
import type { PollOptions } from '../api/outcome.js';
import type { NodeProgress, NodeStep, RunOutcome, StageProgress } from '../api/progress.js';
import type { Request } from '../api/request.js';
import { type WindowState, windowAt } from '../domain/request/windows.js';
import { Parked, Stopped } from './interruptions.js';
import type { OpenWait, RunState } from './state.js';

const MOST_WARNINGS = 100;
const ACTIVE_STEPS: NodeStep[] = ['pulling', 'draining', 'installing', 'rebooting', 'verifying', 'updating'];

/** A run's state, and what follows from it. Message handlers record intent here; the main loop acts on it. */
export class Run {
  /** Aborting is never carried over continue-as-new, so it is not part of the state. */
  abort: { reason: string; cancelled: boolean } | undefined;
  /** Whether an abort has stopped waiting for the nodes in flight. */
  givenUp = false;
  /** Whether one node's failure is about to end the run, so that the others stop. */
  failing = false;
  outcome: RunOutcome | null = null;

  /** Rises whenever a node, a stage or the warnings change, so that nobody has to compare 1,000 nodes to know. */
  revision = 0;

  #busy = 0;
  #nodes = new Map<string, NodeProgress>();
  #window: (WindowState & { of: Request['windows']; since: number }) | undefined;
  readonly #stepSince = new Map<string, number>();

  constructor(readonly state: RunState) {
    this.setNodes(state.nodes);
  }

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

  /** Whether nothing may pass its point of no return now. A node that is itself in trouble keeps its place. */
  mustHold(node?: string): boolean {
    if (this.aborting || this.failing || this.paused || !this.window.open) return true;
    const troubled = [
      ...this.state.waits.filter((wait) => wait.blocked && wait.node),
      ...this.state.flights.filter(({ standing }) => standing === 'failed'),
    ];
    return troubled.length > 0 && !troubled.some((other) => other.node === node);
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

  isParked(summary: string): boolean {
    return this.state.waits.some((wait) => wait.parked && wait.summary === summary);
  }

  forgetParkedWaits(which: (wait: OpenWait) => boolean = () => true): void {
    this.state.waits = this.state.waits.filter((wait) => !(wait.parked && which(wait)));
  }

  call(): PollOptions {
    const { cluster, clusterId } = this.state;
    return { cluster, clusterId, run: workflowInfo().firstExecutionRunId, holdMs: 0, quietMs: 0 };
  }

  node(name: string): NodeProgress | undefined {
    return this.#nodes.get(name);
  }

  setNodes(nodes: NodeProgress[]): void {
    this.state.nodes = nodes;
    this.#nodes = new Map(nodes.map((node) => [node.name, node]));
    this.revision += 1;
  }

  setStep(name: string, step: NodeStep): void {
    const node = this.node(name);
    if (!node || node.step === step) return;
    const since = this.#stepSince.get(name);
    if (since !== undefined && ACTIVE_STEPS.includes(node.step)) {
      const tags = { cluster: this.state.cluster, step: node.step };
      metricMeter
        .createHistogram('belay_step_duration', 'int', 'ms', 'Time that a node spent in a step')
        .record(Date.now() - since, tags);
    }
    this.#stepSince.set(name, Date.now());
    node.step = step;
    this.revision += 1;
  }

  /** Shows a node that the run has let go of as `pending`, unless it is skipped or removed. */
  clearStep(name: string): void {
    if (ACTIVE_STEPS.some((step) => step === this.node(name)?.step)) this.setStep(name, 'pending');
  }

  /** Counts one step of a stage as done. */
  countStep({ kind, to }: Pick<StageProgress, 'kind' | 'to'>): void {
    const progress = this.state.stages.find((stage) => stage.kind === kind && stage.to === to);
    if (progress)
      Object.assign(progress, { done: progress.done + 1, total: Math.max(progress.total, progress.done + 1) });
    this.state.changed = true;
    this.revision += 1;
  }

  /** Notes that the cluster is being changed, so that the health checks must pass, and soak, afresh. */
  disturb(): void {
    this.state.healthDue = true;
    this.state.healthySince = undefined;
  }

  isSkipped(name: string): boolean {
    return this.state.limits.skipped.includes(name);
  }

  /** Leaves a node at its versions. That can make other steps illegal, so the run plans again. */
  skipNode(name: string): void {
    if (!this.isSkipped(name)) this.state.limits.skipped.push(name);
    this.state.stale = true;
    this.setStep(name, 'skipped');
  }

  /** Keeps the latest warnings, each once. */
  warn(...findings: Finding[]): void {
    if (findings.length === 0) return;
    const kept = this.state.warnings.filter((old) => !findings.some(({ message }) => message === old.message));
    this.state.warnings = [...kept, ...findings].slice(-MOST_WARNINGS);
    this.revision += 1;
  }
}
