import { z } from 'zod';
import type { HookSpan, StateOf } from '../../api/carried.js';
import { packSpans } from '../../api/hook-spans.js';
import type { Hook } from '../../api/request.js';
import type { History } from '../history.js';
import { nodesSchema, planSchema, questionSchema, requestSchema } from './plans.js';
import { isOneOf, isWorkOfStage, type Step } from './steps.js';
import type { Turn, Wait } from './waits.js';

const text = z.string();
const versions = z.partialRecord(z.enum(['talos', 'kubernetes', 'fromTalos', 'fromKubelet']), text);
const hooks = requestSchema.shape.hooks.shape.afterRun;

const storedSchema = z.object({
  request: requestSchema.optional(),
  nodes: nodesSchema.default([]),
  hookSpans: z.int().default(0),
  hooks: z
    .array(z.object({ key: text, node: text.optional(), versions, before: z.array(text), after: hooks }))
    .default([]),
});

const jobSchema = z.object({ key: text, versions });
const drainSchema = z.object({ to: z.object({ purpose: z.enum(['talos', 'kubelet']), version: text }) });

/** Both lists shrink as their hooks end. A span shows its `key` only with its first Job. */
interface Span extends Pick<HookSpan, 'node' | 'versions'> {
  key?: string;
  before: string[];
  after: Hook[];
  isClosing?: boolean;
}

/** The hooks that have run and those that are owed. A Job keeps its name, so one that exists is never started again. */
export function hooksOf(history: History, turns: Turn[], waits: Wait[], hasStarted: boolean): StateOf<'hooks'> {
  const spans = new Spans(history);
  for (const turn of turns) spans.apply(turn);
  if (hasStarted && !spans.hasOpenedRun) spans.open(undefined);

  let { opened } = spans;
  const carried = [...spans.all.values()].map(({ key = `${++opened}`, node, versions, before, after }) => {
    const all = spans.beforeHooksOf(node);
    const isAwaited = ({ step, blocked }: Wait) => isBeforeHook(step) && step.node === node && !blocked;
    const running = all.find(({ name }) => name === before[0] && name === waits.find(isAwaited)?.step.subject);
    const brief = running && { name: running.name, activeDeadlineSeconds: running.activeDeadlineSeconds };
    const ran = all.map(({ name }) => name).filter((name) => !before.includes(name));
    return { key, node, versions, ran, ready: before.length === 0, running: brief, after };
  });
  return packSpans(carried);
}

class Spans {
  /** By node. The run's own has none. */
  readonly all: Map<string | undefined, Span>;
  opened: number;
  hasOpenedRun: boolean;
  #request: z.output<typeof requestSchema> | undefined;
  #nodes: z.output<typeof nodesSchema>;

  constructor({ carried }: History) {
    const { request, nodes, hookSpans, hooks } = storedSchema.parse(carried);
    this.all = new Map(hooks.map((span) => [span.node, span]));
    this.opened = hookSpans;
    this.hasOpenedRun = this.all.has(undefined);
    this.#request = request;
    this.#nodes = nodes;
  }

  apply(turn: Turn): void {
    const { step } = turn;
    if (turn.kind === 'began') this.#begin(step, turn.input);
    if (turn.kind === 'done' && step.for === 'plan' && turn.seen) this.#nodes = planSchema.parse(turn.value).nodes;
    if (turn.kind === 'done' || turn.kind === 'passed') this.#end(step);
  }

  beforeHooksOf(node: string | undefined): Hook[] {
    return this.#request?.hooks[node === undefined ? 'beforeRun' : 'beforeNode'] ?? [];
  }

  open(node: string | undefined, to: Span['versions'] = {}): Span {
    const { talos, kubernetes, hooks } = this.#request ?? {};
    const from = this.#nodes.find(({ name }) => name === node);
    const target = { talos: talos?.version, kubernetes: kubernetes?.version };
    const span = {
      node,
      versions: { ...target, ...to, fromTalos: from?.talos, fromKubelet: from?.kubelet },
      before: this.beforeHooksOf(node).map(({ name }) => name),
      after: hooks?.[node === undefined ? 'afterRun' : 'afterNode'] ?? [],
    };
    this.all.set(node, span);
    this.hasOpenedRun ||= node === undefined;
    return span;
  }

  #begin(step: Step, input: unknown): void {
    if (step.for === 'plan') this.#request = questionSchema.parse(input).request;
    if (step.for === 'unlock') this.all.clear();
    if (step.for === 'lock') this.hasOpenedRun = false;
    if (isWorkOfStage(step)) this.#passBeforeHooks(undefined, {});
    if (step.for === 'drain') {
      const { purpose, version } = drainSchema.parse(input).to;
      this.#passBeforeHooks(step.node, purpose === 'talos' ? { talos: version } : { kubernetes: version });
    }
    // With no after hook to show it, a node's span closed as the node was let go.
    if (isOneOf(step, 'release', 'standDown') && this.all.get(step.node)?.after.length === 0)
      this.all.delete(step.node);
    if (isBeforeHook(step) || isAfterHook(step)) this.#startJob(step, jobSchema.parse(input));
  }

  #passBeforeHooks(node: string | undefined, to: Span['versions']): void {
    const open = this.all.get(node);
    (open && !open.isClosing ? open : this.open(node, to)).before = [];
  }

  #startJob(step: Step, { key, versions }: z.output<typeof jobSchema>): void {
    const open = this.all.get(step.node);
    const span = open && (open.key ?? key) === key ? open : this.open(step.node);
    Object.assign(span, { key, versions, isClosing: isAfterHook(step) });
    this.opened = Math.max(this.opened, Number(key));

    // Hooks ran in order, so those ahead of this one are over.
    const from = <T>(list: T[], isIt: (item: T) => boolean) => list.slice(Math.max(0, list.findIndex(isIt)));
    if (span.isClosing) span.after = from(span.after, ({ name }) => name === step.subject);
    else span.before = from(span.before, (name) => name === step.subject);
  }

  #end(step: Step): void {
    const span = this.all.get(step.node);
    if (span && isBeforeHook(step)) span.before = span.before.filter((name) => name !== step.subject);
    if (!span || !isAfterHook(step)) return;
    span.after = span.after.filter(({ name }) => name !== step.subject);
    if (span.after.length === 0) this.all.delete(step.node);
  }
}

function isBeforeHook(step: Step): boolean {
  return isOneOf(step, 'beforeRun', 'beforeNode');
}

function isAfterHook(step: Step): boolean {
  return isOneOf(step, 'afterRun', 'afterNode');
}
