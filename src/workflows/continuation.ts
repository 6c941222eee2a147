import { makeContinueAsNewFunc, workflowInfo } from '@temporalio/workflow';
import { fold, type PackedStage, unfold } from '../api/packed-stage.js';
import type { Run } from './run.js';
import type { RunState } from './state.js';

/** The state as it crosses continue-as-new. */
export type Carried = Omit<RunState, 'stage'> & { stage?: PackedStage };

export function continueRun({ state }: Run): Promise<never> {
  // The memo goes along, so that lists show the run even if no worker picks it up.
  const next = makeContinueAsNewFunc<(input: undefined, carried: Carried) => Promise<unknown>>({
    memo: workflowInfo().memo,
  });
  return next(undefined, { ...state, stage: state.stage && fold(state.stage) });
}

/** A second input that a person gave to a new run is no state. */
export function carriedState(carried: Carried | undefined): RunState | undefined {
  if (!carried || !workflowInfo().continuedFromExecutionRunId) return undefined;
  return { ...carried, stage: carried.stage && unfold(carried.stage) };
}
