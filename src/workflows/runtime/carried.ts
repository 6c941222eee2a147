import {
  ActivityFailure,
  ApplicationFailure,
  makeContinueAsNewFunc,
  proxyLocalActivities,
  workflowInfo,
} from '@temporalio/workflow';
import type { Activities } from '../../api/activities.js';
import { CARRIED_FORMAT } from '../../api/format.js';
import { MIGRATED_FROM } from '../../api/migration.js';
import { failure } from './failure.js';

const SECOND_INPUT = 'The workflow takes one input, and was given a second. Put everything in the first.';

/**
 * A workflow's second argument, if it is state in the format that this version writes. It can be shown at once, so that
 * no query goes unanswered, but must pass `parseCarried` before anything acts on it.
 */
export function carriedState<State extends { format: unknown }>(carried: State | null | undefined): State | undefined {
  if (carried === undefined || carried === null) return undefined;
  if (carried.format === CARRIED_FORMAT) return carried;
  if (!isContinued()) throw failure('Refused', SECOND_INPUT);
  // This fails only the task, so the workflow waits for a worker that knows the format.
  throw new Error(
    `The carried state has the format ${JSON.stringify(carried.format)}, and this worker reads ${CARRIED_FORMAT}.`,
  );
}

/** The activity is a local one, so that the state is not written to the history a second time. */
export async function parseCarried<T>(parse: (activities: Activities) => Promise<T>): Promise<T> {
  const retry = isContinued() ? { maximumInterval: 10 * 60_000 } : { maximumAttempts: 1 };
  try {
    return await parse(
      proxyLocalActivities<Activities>({ summary: 'parse carried state', startToCloseTimeout: '1m', retry }),
    );
  } catch (error) {
    if (!(error instanceof ActivityFailure || error instanceof ApplicationFailure)) throw error;
    throw failure('Refused', SECOND_INPUT);
  }
}

/** Whether Belay itself has started this execution, to go on from another. */
function isContinued(): boolean {
  const { continuedFromExecutionRunId, memo } = workflowInfo();
  return continuedFromExecutionRunId !== undefined || memo?.[MIGRATED_FROM] !== undefined;
}

export function continueAsNew(carried: object): Promise<never> {
  // The memo goes along, so that lists show the workflow even if no worker picks it up.
  const { memo } = workflowInfo();
  return makeContinueAsNewFunc<(input: undefined, carried: object) => Promise<unknown>>({ memo })(undefined, carried);
}
