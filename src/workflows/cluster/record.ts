import type { OpenChange, StateOf } from '../../api/carried.js';
import { pack, unpack } from '../../api/packed.js';
import type { PlanLimits } from '../../api/plan.js';
import { isSameStage, type Part, STAGE_KINDS, type StageRef, type Step } from '../../api/stages.js';

/** A change that is under way, or waits for a person. Only the record alters one. */
export type Change = Readonly<OpenChange>;

/** A change that passed its point of no return, and that the run is no longer working on. */
export interface ClosedChange extends Pick<Change, 'part' | 'from' | 'version' | 'startedAt'> {
  node: string;
  /** Otherwise it was skipped, or left by an abort or a failure. */
  verified: boolean;
  /** The boot that an install left behind. */
  bootId?: string;
  endedAt: number;
}

export function isCommitted({ phase }: Pick<Change, 'phase'>): boolean {
  return phase !== 'preparing' && phase !== 'pulling' && phase !== 'draining';
}

/**
 * The run's only account of where each node stands. It outlasts planning again and continue-as-new, so a change that
 * has passed its point of no return stays open until it is verified, or a person has said to leave it.
 */
export class RunRecord {
  readonly #state: Omit<StateOf<'record'>, 'closed'>;
  /** The latest for each part of each node. */
  readonly #closed = new Map<string, ClosedChange>();
  readonly #onPhaseEnd: (change: Change) => void;
  #revision = 0;

  constructor(onPhaseEnd: (change: Change) => void, carried?: StateOf<'record'>) {
    const { closed, ...state } = carried ?? { open: [], closed: undefined, counts: [], skipped: [], removed: [] };
    this.#state = state;
    this.#onPhaseEnd = onPhaseEnd;
    for (const change of closed ? unpackClosed(closed) : []) this.#closed.set(keyOf(change.node, change.part), change);
  }

  get carried(): StateOf<'record'> {
    return { ...this.#state, closed: packClosed([...this.#closed.values()]) };
  }

  /** Rises with every change of the record, so that nobody has to compare 1,000 nodes to know. */
  get revision(): number {
    return this.#revision;
  }

  /** Oldest first, and at most one for each node. */
  get open(): readonly Change[] {
    return this.#state.open;
  }

  openOn(node: string): Change | undefined {
    return this.#state.open.find((change) => change.node.name === node);
  }

  /** The change to a part of a node that has ended since a time. */
  closedSince(time: number, node: string, part: Part): ClosedChange | undefined {
    const change = this.#closed.get(keyOf(node, part));
    return change && change.endedAt > time ? change : undefined;
  }

  /** The nodes that wait for `retry` of an install. */
  get failedNodes(): string[] {
    return this.#state.open.filter(({ phase }) => phase === 'failed').map(({ node }) => node.name);
  }

  isSkipped(node: string): boolean {
    return this.#state.skipped.includes(node);
  }

  isRemoved(node: string): boolean {
    return this.#state.removed.includes(node);
  }

  get hasSkips(): boolean {
    return this.#state.skipped.length > 0 || this.#state.skipManifests === true;
  }

  get hasVerified(): boolean {
    return this.#state.counts.length > 0;
  }

  /** The stages in which steps are verified, and how many. */
  get counts(): readonly (StageRef & { done: number })[] {
    return this.#state.counts;
  }

  get limits(): Omit<PlanLimits, 'joinedBy'> {
    const { skipped, unfinishedHop, skipManifests } = this.#state;
    return { skipped, unfinishedHop, skipManifests };
  }

  /** Opens a change. It is left of its point of no return, unless it was adopted in a later `phase`. */
  begin(
    step: Step,
    more: Pick<Change, 'stage' | 'requested' | 'from' | 'takesSlot'> & Partial<Pick<Change, 'phase' | 'claimed'>>,
  ): Change {
    const now = Date.now();
    const change: OpenChange = {
      ...step,
      phase: 'preparing',
      claimed: false,
      ...more,
      startedAt: now,
      phaseSince: now,
    };
    this.#state.open.push(change);
    this.#revision += 1;
    return change;
  }

  advance(change: Change, progress: Partial<Pick<Change, 'phase' | 'claimed' | 'claim' | 'applied'>>): void {
    const isNewPhase = progress.phase !== undefined && progress.phase !== change.phase;
    // How long a step took to fail says nothing of how long it takes.
    if (isNewPhase && progress.phase !== 'failed') this.#onPhaseEnd(change);
    Object.assign(change, progress, isNewPhase && { phaseSince: Date.now() });
    this.#revision += 1;
  }

  /** The point of no return. */
  commit(change: Change, phase: Change['phase']): void {
    if (STAGE_KINDS[change.stage.kind].mustFinish) this.#state.unfinishedHop = change.stage.to;
    this.advance(change, { phase });
  }

  /** Takes a change back to the left of its point of no return, once it is known that the node is as it was. */
  withdraw(change: Change): void {
    this.advance(change, { phase: 'preparing', claim: undefined, applied: undefined });
  }

  /** Ends a change. One that never passed its point of no return leaves no trace. */
  close(change: Change, { verified }: { verified: boolean }): void {
    this.#onPhaseEnd(change);
    this.#state.open = this.#state.open.filter((other) => other !== change);
    this.#revision += 1;
    if (!isCommitted(change)) return;
    const { node, part, from, version, startedAt, claim } = change;
    const closed = { node: node.name, part, from, version, verified, startedAt, endedAt: Date.now() };
    this.#closed.set(keyOf(node.name, part), { ...closed, bootId: claim?.bootId });
    if (verified) this.countStep(change.stage);
  }

  countStep({ kind, to }: StageRef): void {
    const count = this.#state.counts.find((stage) => isSameStage(stage, { kind, to }));
    if (count) count.done += 1;
    else this.#state.counts.push({ kind, to, done: 1 });
    this.#revision += 1;
  }

  finishStage({ kind }: StageRef): void {
    if (STAGE_KINDS[kind].mustFinish) this.#state.unfinishedHop = undefined;
  }

  skipNode(node: string): void {
    if (!this.isSkipped(node)) this.#state.skipped.push(node);
    this.#revision += 1;
  }

  skipManifests(): void {
    this.#state.skipManifests = true;
  }

  markRemoved(node: string): void {
    this.#state.removed.push(node);
    this.#revision += 1;
  }

  /** A new plan knows which Nodes there are, and a deleted one may have registered again. */
  forgetRemovals(): void {
    this.#state.removed = [];
  }
}

function keyOf(node: string, part: Part): string {
  return `${part} ${node}`;
}

function packClosed(changes: ClosedChange[]): StateOf<'record'>['closed'] {
  return pack(changes, ({ node, startedAt, endedAt, bootId, ...shared }) => [
    shared,
    [node, startedAt, endedAt - startedAt, bootId ?? null],
  ]);
}

function unpackClosed(packed: StateOf<'record'>['closed']): ClosedChange[] {
  return unpack(packed, (shared, [node, startedAt, tookMs, bootId]) => ({
    ...shared,
    node,
    startedAt,
    endedAt: startedAt + tookMs,
    bootId: bootId ?? undefined,
  }));
}
