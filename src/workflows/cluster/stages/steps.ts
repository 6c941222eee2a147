import type { Step } from '../../../api/stages.js';
import type { Run } from '../run.js';

/** Whether a step of the stage under way has yet to end. */
export function isOutstanding({ plan, record }: Run, { node: { name }, part }: Step): boolean {
  return !record.closedSince(plan.readAt, name, part) && !record.isRemoved(name);
}
