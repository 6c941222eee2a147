import { z } from 'zod';
import type { OpenWait } from '../../api/carried.js';
import type { Finding } from '../../api/finding.js';
import { keyOf } from '../../workflows/cluster/waits/table.js';
import { findingsSchema } from '../control.js';
import { fieldsOf } from '../fields.js';
import type { Event, History } from '../history.js';
import { callSchema, isLastLook, outcomeSchema } from '../outcome.js';
import { isOneOf, type Step, stepOf } from './steps.js';

/** What became of a step. A history has only the looks and the signals, from which this follows. */
export type Turn = { step: Step; at: number } & (
  | { kind: 'began'; input: unknown }
  | { kind: 'done'; value: unknown; seen: boolean }
  /** The run went on without it. */
  | { kind: 'passed'; warnings: Finding[] }
  | { kind: 'skipped'; nodes: string[]; warnings: Finding[] }
  /** It ended the run. */
  | { kind: 'fatal'; message: string; type?: string }
);

export interface Wait extends Pick<OpenWait, 'findings' | 'since' | 'blocked' | 'retried'> {
  step: Step;
  /** Whether it is blocked because its time ran out. */
  isLate: boolean;
}

const storedWait = z.object({
  summary: z.string(),
  findings: findingsSchema,
  since: z.number(),
  blocked: z.boolean(),
  retried: findingsSchema.element.shape.reason.optional(),
});
const storedSchema = z.object({ waits: z.array(storedWait).default([]) });

const SOAKING: Finding = { reason: 'Soaking', message: 'The health checks pass, and must keep passing.' };

/** The turns that a run has taken, and what it is still waiting for. */
export function followWaits(history: History): { turns: Turn[]; waits: Wait[] } {
  const waits = new Waits(history);
  for (const event of history.events) waits.apply(event);
  return { turns: waits.turns, waits: waits.open };
}

/** A wait that is on time just starts again. A block stays one, so that nobody is told of it twice. */
export function carriedWaitsOf(waits: Wait[]): OpenWait[] {
  return waits
    .filter(({ blocked, retried }) => blocked || retried)
    .map(({ step, isLate, ...wait }) => ({
      ...wait,
      key: keyOf(step),
      node: step.node,
      onSkip: step.onSkip,
      changedAt: wait.since,
      spentMs: isLate ? Number.MAX_SAFE_INTEGER : 0,
    }));
}

class Waits {
  readonly turns: Turn[] = [];
  open: Wait[];

  constructor({ carried }: History) {
    this.open = storedSchema.parse(carried).waits.flatMap(({ summary, ...wait }) => {
      const step = stepOf(summary);
      // Outside a stage the run planned before it took up its health checks again, so they may not have been the last.
      return step && (step.for !== 'health' || carried.stage) ? { ...wait, step, isLate: wait.blocked } : [];
    });
  }

  apply(event: Event): void {
    if (event.kind === 'signal' && (event.name === 'retry' || event.name === 'skip')) this.#answer(event);
    if (event.kind === 'signal' && event.name === 'pause' && event.seen) this.#stop();
    if (event.kind === 'timer' && event.summary === 'window closes' && event.seen) this.#stop();

    const step = 'activity' in event && stepOf(event.activity.summary);
    if (!step) return;
    if (event.kind === 'scheduled') this.#begin(step, event);
    if (event.kind === 'cancelled') this.#leave(step);
    if (event.kind === 'completed') this.#look(step, event);
    if (event.kind === 'failed' && event.isFinal && event.seen) this.#fail(step, event);
  }

  #begin(step: Step, { activity, at }: Extract<Event, { kind: 'scheduled' }>): void {
    this.turns.push({ kind: 'began', step, at, input: activity.args[1] });
    const wait = this.#find(step) ?? { step, findings: [], since: at, blocked: false, isLate: false };
    // A node does one thing at a time, and so does the run. No node starts during the health checks.
    const others = this.open.filter((other) => other.step.node !== step.node && other.step.for !== 'health');
    this.open = [...others, wait];
  }

  #look(step: Step, { activity, result, at, seen }: Extract<Event, { kind: 'completed' }>): void {
    const outcome = outcomeSchema.parse(result);
    const wait = this.#find(step);
    if (outcome.kind === 'done') {
      this.turns.push({ kind: 'done', step, at, value: outcome.value, seen });
      // A soak is made of looks that pass. Whatever the run does next tells that it is over.
      const findings = step.for === 'health' ? [SOAKING] : [];
      if (wait) Object.assign(wait, { findings, blocked: false, isLate: false, retried: undefined });
      if (seen && step.for !== 'health') this.#leave(step);
      if (seen && step.for === 'plan') this.open = this.open.filter(({ blocked }) => !blocked);
      return;
    }
    if (!wait || !seen) return;

    const call = callSchema.parse(activity.args[0]);
    wait.findings = outcome.findings;
    // This look began before the `retry`, and so does not answer it.
    if (wait.retried !== call.retried) return;
    wait.isLate = isLastLook(call);
    wait.blocked = wait.isLate || outcome.kind === 'blocked';
    if (wait.blocked) wait.retried = undefined;
    if (wait.blocked && isBestEffort(step)) this.#pass(step, at, outcome.findings);
  }

  #fail(step: Step, { message, type, at }: Extract<Event, { kind: 'failed' }>): void {
    if (isBestEffort(step)) return this.#pass(step, at, [{ reason: 'WorkerError', message }]);
    this.turns.push({ kind: 'fatal', step, at, message, type });
    this.#leave(step);
  }

  #answer({ name, args, at }: Extract<Event, { kind: 'signal' }>): void {
    const { node, reason, ...strays } = fieldsOf(args[0]);
    if (node === undefined && Object.keys(strays).length > 0) return;
    const isRunBlocked = this.open.some(({ blocked }) => blocked);
    const isMeant = ({ step, findings, blocked }: Wait) =>
      node === undefined ? blocked === isRunBlocked : [step, ...findings].some((about) => about.node === node);

    for (const wait of this.open.filter((wait) => wait.findings.length > 0 && isMeant(wait))) {
      if (name === 'skip') this.#skip(wait, at, node, reason);
      else if (wait.blocked) Object.assign(wait, { retried: wait.findings[0]?.reason, blocked: false, isLate: false });
    }
  }

  #skip({ step, findings }: Wait, at: number, node: string | undefined, reason: string | undefined): void {
    const cause = findings.find((finding) => finding.node === node) ?? findings[0];
    const named = findings.flatMap((finding) => finding.node ?? []).filter((name) => !node || name === node);
    const nodes = { node: step.node ? [step.node] : [], named, pass: [], never: [] }[step.onSkip];
    const message = `Skipped${reason ? ` (${reason})` : ''}: ${cause?.message}`;
    const warnings: Finding[] = [{ reason: 'Skipped', message, node: nodes[0] }];
    if (step.onSkip === 'pass') return this.#pass(step, at, warnings);
    if (nodes.length === 0) return;
    this.turns.push({ kind: 'skipped', step, at, nodes, warnings });
    this.#leave(step);
  }

  #pass(step: Step, at: number, warnings: Finding[]): void {
    this.turns.push({ kind: 'passed', step, at, warnings });
    this.#leave(step);
  }

  /** A pause or a closing window ends these, and one that was resting between two looks leaves no event. */
  #stop(): void {
    const stopped = ['health', 'room', 'prepare', 'reach', 'pull', 'cover', 'drain', 'volumes'] as const;
    this.open = this.open.filter(({ step }) => !isOneOf(step, ...stopped));
  }

  #find(step: Step): Wait | undefined {
    return this.open.find((wait) => keyOf(wait.step) === keyOf(step));
  }

  #leave(step: Step): void {
    this.open = this.open.filter((wait) => keyOf(wait.step) !== keyOf(step));
  }
}

function isBestEffort(step: Step): boolean {
  return isOneOf(step, 'volumes', 'afterNode', 'afterRun', 'sweep', 'unlock');
}
