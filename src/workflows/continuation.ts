import { makeContinueAsNewFunc, workflowInfo } from '@temporalio/workflow';
import type { Stage } from '../domain/plan.js';
import type { Run } from './run.js';
import type { RunState } from './state.js';

/**
 * The state as it crosses continue-as-new. Most steps of a stage differ only in their node, so `state.stage` keeps one
 * step of each sort, and `steps` says which one each node is like. That keeps 1,000 nodes far below a payload's limit.
 */
export interface Carried {
  state: RunState;
  steps: [name: string, address: string, like: number][];
}

export function continueRun({ state }: Run): Promise<never> {
  const { stage, steps } = state.stage ? fold(state.stage) : { stage: undefined, steps: [] };
  // The memo goes along, so that lists show the run even if no worker picks it up.
  const next = makeContinueAsNewFunc<(input: undefined, carried: Carried) => Promise<unknown>>({
    memo: workflowInfo().memo,
  });
  return next(undefined, { state: { ...state, stage }, steps });
}

/** A second input that a person gave to a new run is no state. */
export function carriedState(carried: Carried | undefined): RunState | undefined {
  if (!carried || !workflowInfo().continuedFromExecutionRunId) return undefined;
  const { state, steps } = carried;
  return { ...state, stage: state.stage && unfold(state.stage, steps) };
}

function fold<S extends Stage>(stage: S): { stage: S; steps: Carried['steps'] } {
  const sorts = new Map<string, number>();
  const nodes: S['nodes'][number][] = [];
  const steps = stage.nodes.map((step): Carried['steps'][number] => {
    const { name, address, ...sort } = step;
    const key = JSON.stringify(sort);
    const like = sorts.get(key) ?? nodes.push(step) - 1;
    sorts.set(key, like);
    return [name, address, like];
  });
  return { stage: { ...stage, nodes }, steps };
}

function unfold<S extends Stage>(stage: S, steps: Carried['steps']): S {
  return { ...stage, nodes: steps.map(([name, address, like]) => ({ ...stage.nodes[like], name, address })) };
}
