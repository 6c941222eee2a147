import { Fatal } from '../runtime/interruptions.js';
import type { Run } from './run.js';

const MOST_SURPRISES = 5;

/** A node, or else the stage, is not as it was planned, so the run winds down and plans again. Not for ever, though. */
export function planAgainFor(run: Run, node?: string): void {
  if (run.plan.noteSurprise(node ?? '') < MOST_SURPRISES) return;
  const message = `${node ?? 'The cluster'} was not as planned ${MOST_SURPRISES} times in a row.`;
  leaveForAnotherRun(run, node ? [node] : [], message);
}

/** Skips nodes that planning again brings no nearer to the target. If that cannot help either, the run fails. */
export function leaveForAnotherRun({ control, record }: Run, nodes: string[], cause: string): void {
  if (nodes.every((node) => record.isSkipped(node))) throw new Fatal([{ reason: 'NotConverging', message: cause }]);
  control.warn({ reason: 'ClusterKeepsChanging', message: `${cause} That is left for another run.` });
  for (const node of nodes) record.skipNode(node);
}
