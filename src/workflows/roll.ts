import { condition } from '@temporalio/workflow';
import type { Room } from '../activities/cluster/budget.js';
import { done } from '../api/outcome.js';
import { type NodeRef, refOf } from '../api/plan.js';
import { budgetOf } from '../domain/budget.js';
import { fly, type Landing } from './flight.js';
import { isHealthGated, passHealthChecks } from './gates.js';
import { catching, Parked, Stopped, unless } from './interruptions.js';
import type { Run } from './run.js';
import type { Flight } from './state.js';
import { waitFor } from './waits.js';

export interface RollOptions<N> {
  work(node: N, flight: Flight, slot: Slot): Promise<Landing>;
  /** Called once for each node that the roll is finished with. */
  landed(node: N, landing: 'done' | 'dropped'): void;
  /** Whether the health checks gate each node. */
  disruptive: boolean;
}

/** A node's place in the budget, which it may have to give back. */
export interface Slot {
  /** Whether workers that went down since the slot was granted have used it up. */
  overdrawn(down: string[]): boolean;
  /** Whether this drain should give way, because all drains have stalled and it is not the oldest. */
  mustYield(): boolean;
}

const STALL_MS = 30_000;
const BUDGET = 'wait for room in the budget';

/** Takes nodes through their work in order: control planes one at a time, workers in a sliding window. */
export async function roll<N extends NodeRef>(run: Run, nodes: N[], options: RollOptions<N>): Promise<void> {
  for (const role of new Set(nodes.map((node) => node.role))) {
    await new Roll(
      run,
      nodes.filter((node) => node.role === role),
      options,
    ).complete();
  }
}

class Roll<N extends NodeRef> {
  /** Oldest first. */
  #flying: string[] = [];
  #landings = 0;
  /** The drain that the others gave way to. Nothing starts until it is over. */
  #favoured: string | undefined;
  #failure: { error: unknown } | undefined;
  readonly #budget: number;

  constructor(
    private readonly run: Run,
    private queue: N[],
    private readonly options: RollOptions<N>,
  ) {
    const workers = run.state.nodes.filter(({ role, step }) => role === 'worker' && step !== 'removed').length;
    this.#budget = queue[0]?.role === 'worker' ? budgetOf(run.request.nodes.maxUnavailable, workers) : 1;
  }

  async complete(): Promise<void> {
    const { run } = this;
    this.#resumeParked();
    const over = () => run.windingDown || (this.queue.length === 0 && this.#flying.length === 0);
    for (;;) {
      await condition(() => over() || this.#mayAdmit());
      if (over()) break;
      await catching(Stopped, catching(Parked, this.#admit())).catch((error: unknown) => this.#fail(error));
    }
    await condition(() => this.#flying.length === 0);
    if (run.aborting) {
      // The run will not continue as new after all, so nodes that were parked for it must be seen through here.
      this.#resumeParked();
      await condition(() => this.#flying.length === 0);
    }

    if (this.#failure) throw this.#failure.error;
    if (this.queue.length > 0 || run.aborting) run.checkpoint();
  }

  /** Nodes that were parked have passed their gates already. */
  #resumeParked(): void {
    const parked = new Set(this.run.state.flights.map(({ node }) => node));
    for (const node of this.queue) if (parked.has(node.name)) this.#launch(node, false);
  }

  #mayAdmit(): boolean {
    // Our own nodes could turn a health check false, so checks run only while none of them is down.
    const inBatches = this.options.disruptive && isHealthGated(this.run);
    const room = this.#flying.length < (inBatches || this.#favoured ? 1 : this.#budget);
    return room && this.queue.length > 0 && !this.run.mustHold();
  }

  /** The first gates: pause, window, the budget and the health checks. */
  async #admit(): Promise<void> {
    const { run } = this;
    const landings = this.#landings;
    const waitsForRoom = () => run.state.waits.some((wait) => wait.summary === BUDGET && wait.findings.length > 0);
    const overtaken = () => run.mustHold() || (this.#landings !== landings && waitsForRoom());
    const room = await unless(overtaken, async () => {
      if (!this.options.disruptive || !isHealthGated(run)) return this.#awaitRoom();
      // Either wait may be long. The budget is the cheaper to ask twice.
      await this.#awaitRoom();
      await passHealthChecks(run);
      return this.#awaitRoom();
    });
    if (run.mustHold() || run.windingDown) return;

    let { free } = room;
    for (const node of this.queue) {
      if (this.#flying.length >= this.#budget) return;
      const needsSlot = !room.unavailable.includes(node.name);
      if (needsSlot && free === 0) continue;
      if (needsSlot) free -= 1;
      this.#launch(node, needsSlot);
    }
  }

  async #awaitRoom(): Promise<Room> {
    const { run } = this;
    if (this.queue[0]?.role !== 'worker') return { free: 1, unavailable: [] };
    return waitFor(run, { summary: BUDGET, kind: 'reading', onSkip: 'named' }, async (act, call) => {
      const question = { budget: this.#budget, ours: this.#flying, skipped: run.state.limits.skipped };
      const outcome = await act.awaitRoom(call, question);
      const unavailable = outcome.kind === 'waiting' ? outcome.findings.flatMap(({ node }) => node ?? []) : [];
      return this.queue.some(({ name }) => unavailable.includes(name)) ? done<Room>({ free: 0, unavailable }) : outcome;
    });
  }

  #launch(node: N, tookSlot: boolean): void {
    const { name } = node;
    this.queue = this.queue.filter((other) => other !== node);
    this.#flying = [...this.#flying, name];
    const slot: Slot = {
      overdrawn: (down) => tookSlot && node.role === 'worker' && this.#overdrawn(down),
      mustYield: () => this.#mustYield(name),
    };
    fly(this.run, refOf(node), (flight) => this.options.work(node, flight, slot))
      .then((landing) => (landing === 'again' ? this.#requeue(node) : this.options.landed(node, landing)))
      .catch((error: unknown) => this.#fail(error))
      .finally(() => {
        this.#flying = this.#flying.filter((other) => other !== name);
        this.#landings += 1;
        if (this.#favoured === name) this.#favoured = undefined;
      });
  }

  #requeue(node: N): void {
    this.queue = [node, ...this.queue];
  }

  #fail(error: unknown): void {
    this.#failure ??= { error };
    this.run.failing = true;
  }

  #overdrawn(down: string[]): boolean {
    const others = down.filter((name) => !this.#flying.includes(name) && !this.run.isSkipped(name));
    return others.length > 0 && others.length + this.#flying.length > this.#budget;
  }

  /** Parallel drains can hold each other up, when each one's pods have nowhere to go but the others' nodes. */
  #mustYield(name: string): boolean {
    const { run } = this;
    const stalledBy = Date.now() - Math.min(STALL_MS, run.request.drain.timeout / 3);
    const stalled = (node: string) =>
      run.state.waits.some(
        (wait) => wait.node === node && wait.findings[0]?.reason === 'DisruptionBudget' && wait.changedAt <= stalledBy,
      );
    if (this.#flying.length > 1 && this.#flying.every(stalled)) this.#favoured ??= this.#flying[0];
    return this.#favoured !== undefined && this.#favoured !== name;
  }
}
