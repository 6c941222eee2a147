import { z } from 'zod';
import { type ControlState, findingSchema } from '../domain/carried/shared.js';
import { fieldsOf } from './fields.js';
import type { History } from './history.js';

/** Parsing drops each finding's `remedy`, which was a line for a shell and cannot be turned back into words. */
export const findingsSchema = z.array(findingSchema);

const storedSchema = z.object({ pauseReason: z.string().optional(), warnings: findingsSchema.default([]) });

const MOST_WARNINGS = 100;

/** Whether a run or a fleet is paused or aborting. `warnings` are those that it has gained in this history. */
export function controlOf(
  subject: 'run' | 'fleet',
  history: History,
  warnings: ControlState['warnings'],
): ControlState {
  const control: ControlState = storedSchema.parse(history.carried);
  for (const event of history.events) {
    const { abort } = control;
    if (event.kind === 'cancel') {
      control.abort = { reason: 'The workflow was cancelled.', givenUp: false, ...abort, cancelled: true };
    }
    // If it fired with no worker there, nobody has watched the nodes for that time.
    if (event.kind === 'timer' && event.seen && event.summary === 'abort waits for nodes in flight' && abort) {
      abort.givenUp = true;
    }
    if (event.kind !== 'signal') continue;

    const { reason } = fieldsOf(event.args[0]);
    if (event.name === 'pause') control.pauseReason ??= reason ?? `An operator paused the ${subject}.`;
    if (event.name === 'resume') control.pauseReason = undefined;
    if (event.name !== 'abort') continue;
    if (abort) abort.givenUp = true;
    else control.abort = { reason: reason ?? `An operator aborted the ${subject}.`, cancelled: false, givenUp: false };
  }
  const distinct = new Map([...control.warnings, ...warnings].map((warning) => [warning.message, warning]));
  return { ...control, warnings: [...distinct.values()].slice(-MOST_WARNINGS) };
}

export function isAbort(event: History['events'][number]): boolean {
  return event.kind === 'cancel' || (event.kind === 'signal' && event.name === 'abort');
}
