import { z } from 'zod';
import { findingsSchema } from './control.js';

/** What an activity of 0.1.0 returned from one look at the cluster. */
export const outcomeSchema = z.discriminatedUnion('kind', [
  z.object({ kind: z.literal('done'), value: z.unknown() }),
  z.object({ kind: z.enum(['waiting', 'blocked']), findings: findingsSchema }),
]);

/** The first argument of such an activity. */
export const callSchema = z.object({
  cluster: z.string(),
  holdMs: z.number(),
  late: z.boolean().optional(),
  retried: z.string().optional(),
});

/** Whether its wait had used up all its time, so that a look which is not done blocks it or gives it up. */
export function isLastLook({ late = false, holdMs }: z.output<typeof callSchema>): boolean {
  return late && holdMs === 0;
}
