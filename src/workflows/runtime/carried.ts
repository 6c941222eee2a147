import {
  ActivityFailure,
  ApplicationFailure,
  makeContinueAsNewFunc,
  proxyLocalActivities,
  workflowInfo,
} from '@temporalio/workflow';
import type { Activities } from '../../api/activities.js';
import { failure } from './failure.js';

/**
 * Parses a workflow's second argument, if it has one. A local activity does so within the first task, so no query
 * finds the workflow without its state.
 */
export async function readCarried<State>(
  carried: unknown,
  read: (activities: Activities) => Promise<State>,
): Promise<State | undefined> {
  if (carried === undefined || carried === null) return undefined;
  // What a newer worker has written waits for that worker to come back. What a person has typed is refused.
  const isContinued = workflowInfo().continuedFromExecutionRunId !== undefined;
  const retry = isContinued ? { maximumInterval: 10 * 60_000 } : { maximumAttempts: 1 };
  try {
    return await read(
      proxyLocalActivities<Activities>({ summary: 'read carried state', startToCloseTimeout: '1m', retry }),
    );
  } catch (error) {
    if (!(error instanceof ActivityFailure || error instanceof ApplicationFailure)) throw error;
    throw failure('Refused', 'The workflow takes one input, and was given a second. Put everything in the first.');
  }
}

export function continueAsNew(carried: object): Promise<never> {
  // The memo goes along, so that lists show the workflow even if no worker picks it up.
  const { memo } = workflowInfo();
  return makeContinueAsNewFunc<(input: undefined, carried: object) => Promise<unknown>>({ memo })(undefined, carried);
}
