import type { DrainOptions } from '../activities/node/drain.js';
import type { Purpose } from '../api/claim.js';
import type { NodeRef } from '../api/plan.js';
import { openHooks } from './hooks.js';
import { Stopped, unless } from './interruptions.js';
import type { Slot } from './roll.js';
import type { Run } from './run.js';
import type { Flight } from './state.js';
import { type Attempt, type Patience, tryFor, waitFor } from './waits.js';

const VOLUME_DETACH_MS = 2 * 60_000;
/** Pods that are forced out at the drain's timeout get this long to stop. */
const FORCED_STOP_MS = 2 * 60_000;
/** A drain reports back this often, so that a stall is noticed. */
const DRAIN_HOLD_MS = 15_000;

/** One step of a node's work, labelled as in "drain w-1". */
export function step<T>(
  run: Run,
  verb: string,
  { name }: NodeRef,
  attempt: Attempt<T>,
  patience: Partial<Patience> = {},
) {
  return waitFor(run, { summary: `${verb} ${name}`, node: name, ...patience }, attempt);
}

/** Work left of the point of no return. Pause, abort, a closing window and trouble elsewhere stop it promptly. */
export async function stoppable<T>(run: Run, { name }: NodeRef, work: () => Promise<T>): Promise<T> {
  const result = await unless(() => run.mustHold(name), work);
  if (run.mustHold(name)) throw new Stopped();
  return result;
}

/** A cluster of one node is neither cordoned nor drained: the worker and Temporal may live on it. */
export function drainOptions(run: Run): DrainOptions {
  return run.state.nodes.filter((node) => node.step !== 'removed').length > 1 ? run.request.drain : undefined;
}

/** Runs the node's before hooks, then claims, cordons and drains it. */
export async function claimAndDrain(run: Run, node: NodeRef, to: Purpose, flight: Flight, slot: Slot): Promise<void> {
  await openHooks(run, node.name);
  await stoppable(run, node, async () => {
    const { timeout, force } = run.request.drain;
    run.setStep(node.name, 'draining');
    flight.standing = 'claimed';
    const attempt = async (...[act, call]: Parameters<Attempt<unknown>>) => {
      if (slot.mustYield()) throw new Stopped();
      return act.drainNode(call, { node, to, drain: drainOptions(run) });
    };
    const drained = await step(run, 'drain', node, attempt, {
      timeoutMs: timeout,
      graceMs: force.length > 0 ? FORCED_STOP_MS : 0,
      holdMs: Math.min(DRAIN_HOLD_MS, timeout / 4),
    });
    if (drained.volumes) {
      const patience = {
        summary: `detach volumes of ${node.name}`,
        node: node.name,
        timeoutMs: Math.min(VOLUME_DETACH_MS, timeout),
      };
      await tryFor(run, patience, (act, call) => act.awaitVolumes(call, node));
    }
    if (slot.overdrawn(drained.down)) throw new Stopped();
  });
}

/** Returns a verified node to service. */
export async function release(run: Run, node: NodeRef, image: string): Promise<void> {
  const patience = { kind: 'committed', onSkip: 'never' } as const;
  run.warn(...(await step(run, 'release', node, (act, call) => act.releaseNode(call, { node, image }), patience)));
}
