import { ApplicationFailure } from '@temporalio/workflow';
import type { FailureType } from '../../api/progress.js';
import { whyUnreadable } from '../../api/unreadable.js';

/** Ends a workflow on purpose. A stack trace would only bury the message in the Web UI and the `temporal` CLI. */
export function failure(type: FailureType, message: string, ...details: unknown[]): ApplicationFailure {
  return Object.assign(ApplicationFailure.nonRetryable(message, type, ...details), { stack: '' });
}

export function requireReadable(input: unknown): void {
  const why = whyUnreadable([input]);
  if (why) throw failure('Refused', `The workflow cannot start: ${why}.`);
}
