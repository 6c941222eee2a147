import type { DrainOptions, RebootOptions } from '../../../api/activities.js';
import type { NodeRef } from '../../../api/plan.js';
import type { Run } from '../run.js';
import { presentNodes } from '../status/nodes.js';

/** A cluster of one node is neither cordoned nor drained: the worker and Temporal may live on it. */
export function drainOptions(run: Run): DrainOptions {
  return presentNodes(run).length > 1 ? run.request.drain : undefined;
}

/** A node can be adopted by a run that has no Talos target, and so no Talos options. */
export function rebootOptions(run: Run, node: NodeRef): RebootOptions {
  const { api = 'auto', stage = false, rebootMode = 'default' } = run.request.talos ?? {};
  const allowQuorumLoss = run.request.allow.includes('quorum-loss');
  return { node, api, stage, rebootMode, allowQuorumLoss, drain: drainOptions(run) };
}
