import type { DrainOptions, RebootOptions } from '../../../api/activities.js';
import { type Intent, isOptional } from '../../../api/stages.js';
import type { Change } from '../record.js';
import type { Run } from '../run.js';
import { presentNodes } from '../status/nodes.js';

/** What a change is to do, and what it expects to find. The request in force has the last word. */
export function intentOf({ request }: Run, change: Change): Intent {
  const { node, part, version, image, schematic, scheduler, from, build, pins, isArmed, isAdopted } = change;
  const permits = { selector: request.nodes.selector, mayLower: request.allow.includes('downgrade') };
  return { node, part, version, image, schematic, scheduler, from, build, pins, isArmed, isAdopted, ...permits };
}

/** A cluster of one node is neither cordoned nor drained: the worker and Temporal may live on it. */
export function drainOptions(run: Run): DrainOptions {
  return presentNodes(run).length > 1 ? run.request.drain : undefined;
}

/** A node can be adopted by a run that has no Talos target, and so no Talos options. */
export function rebootOptions(run: Run, change: Change): RebootOptions {
  const { api = 'auto', stage = false, rebootMode = 'default' } = run.request.talos ?? {};
  const allowQuorumLoss = run.request.allow.includes('quorum-loss');
  return { intent: intentOf(run, change), api, stage, rebootMode, allowQuorumLoss, drain: drainOptions(run) };
}

/** What `skip` may do to a wait for this change. */
export function skipRuleOf({ part }: Change): 'node' | 'never' {
  return isOptional(part) ? 'node' : 'never';
}
