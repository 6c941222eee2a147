import type { Request } from './request.js';

/** The rules of a drain, in a cluster of a given size. */
export type DrainRules = Request['drain'] & { isOnlyNode: boolean };

/** A cluster of one node is neither cordoned nor drained unasked: its pods have nowhere to go. */
export function drainRulesOf({ drain }: Request, clusterSize: number): DrainRules | undefined {
  const isOnlyNode = clusterSize <= 1;
  return isOnlyNode && !(drain.enabled && drain.singleNode) ? undefined : { ...drain, isOnlyNode };
}

/**
 * Whether a legacy upgrade call is staged, which keeps Talos from draining by itself. Its drain would delete emptyDir
 * data that is to be kept, and on the only node it would evict the very worker that has to lift the cordon.
 */
export function isStaged(request: Request, clusterSize: number): boolean {
  const rules = drainRulesOf(request, clusterSize);
  const sparesPods = !rules?.enabled || rules.podSelector !== '';
  const losesData = sparesPods && request.drain.emptyDirData === 'keep';
  return request.talos?.stage === true || rules?.isOnlyNode === true || losesData;
}
