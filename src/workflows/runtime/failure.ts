import { ApplicationFailure } from '@temporalio/workflow';
import type { FailureType } from '../../api/progress.js';

/** Ends a workflow on purpose. A stack trace would only bury the message in the Web UI and the `temporal` CLI. */
export function failure(type: FailureType, message: string, ...details: unknown[]): ApplicationFailure {
  return Object.assign(ApplicationFailure.nonRetryable(message, type, ...details), { stack: '' });
}
