import type { Purpose } from '../../../api/claim.js';
import { isDrainedFor, STAGE_KINDS } from '../../../api/stages.js';
import { Stopped, unless } from '../../runtime/interruptions.js';
import type { Change } from '../record.js';
import type { Run } from '../run.js';
import { runBeforeHooks } from '../safeguards/hooks.js';
import { takeSnapshot } from '../safeguards/snapshot.js';
import type { Budget } from '../stages/budget.js';
import type { Pulls } from '../stages/pulls.js';
import { tryFor, waitFor } from '../waits/wait-for.js';
import { drainOptions } from './options.js';
import { PART_RULES } from './parts.js';

/** What a node shares with the others of its stage. */
export interface NodeContext {
  budget: Budget;
  pulls: Pulls;
}

const VOLUME_DETACH_MS = 2 * 60_000;
/** Pods that are forced out at the drain's timeout get this long to stop. */
const FORCED_STOP_MS = 2 * 60_000;
/** A drain reports back this often, so that a stall is noticed. */
const DRAIN_POLL_MS = 15_000;

/** Brings a node to its point of no return. Returns false if it is no longer as it was planned. */
export async function prepare(run: Run, change: Change, { budget, pulls }: NodeContext): Promise<boolean> {
  const { node, image, version, schematic } = change;
  const { snapshot, purpose, ...rules } = PART_RULES[change.part];
  /** Pause, abort, a closing window and trouble on another node stop such work promptly. */
  const stoppable = async <T>(work: () => Promise<T>) => {
    const result = await unless(() => run.mustStop(node.name), work);
    if (run.mustStop(node.name)) throw new Stopped();
    return result;
  };

  if (!image) return stoppable(() => awaitAnswer(run, change)).then(() => false);
  if (!(await stoppable(async () => rules.isAsPlanned?.(run, change) ?? true))) return false;
  await stoppable(async () => {
    await pull(run, change, pulls);
    await awaitCover(run, change);
    if (snapshot && node.role === 'controlplane') await takeSnapshot(run, node);
  });
  if (purpose && isDrainedFor(change.part, run.request)) {
    await runBeforeHooks(run, change);
    await stoppable(() => drain(run, change, { purpose, image, version, schematic }, budget));
    await stoppable(() => awaitCover(run, change));
  }
  return true;
}

/** Waits for a node that could not be read when the plan was made. The next plan then knows its images. */
async function awaitAnswer(run: Run, { node }: Change): Promise<void> {
  await waitFor(run, { for: 'reach', node: node.name }, (activities, call) => activities.reachNode(call, node));
}

async function pull(run: Run, change: Change, pulls: Pulls): Promise<void> {
  const due = pulls.dueOn(change.node.name);
  if (!due) return;
  const { phase } = change;
  run.record.advance(change, { phase: 'pulling' });
  await pulls.pullNow(due, PART_RULES[change.part].optional ? 'node' : 'never');
  run.record.advance(change, { phase: phase === 'draining' ? phase : 'preparing' });
}

/** A control plane goes down only while the others can do without it. */
async function awaitCover(run: Run, { node, stage }: Change): Promise<void> {
  if (node.role !== 'controlplane' || !STAGE_KINDS[stage.kind].reboots) return;
  await waitFor(run, { for: 'cover', node: node.name }, (activities, call) =>
    activities.awaitCover(call, { node, allowQuorumLoss: run.request.allow.includes('quorum-loss') }),
  );
}

/** Claims, cordons and drains a node. It gives its slot back if the budget turns out to need it. */
async function drain(run: Run, change: Change, to: Purpose, budget: Budget): Promise<void> {
  const { node } = change;
  const { timeout, force } = run.request.drain;
  run.record.advance(change, { phase: 'draining', claimed: true });
  const times = {
    timeoutMs: timeout,
    graceMs: force.length > 0 ? FORCED_STOP_MS : 0,
    pollMs: Math.min(DRAIN_POLL_MS, timeout / 4),
  };
  const { volumes, down } = await waitFor(
    run,
    { for: 'drain', node: node.name, ...times },
    async (activities, call) => {
      if (budget.mustYield(node.name)) throw new Stopped();
      return activities.drainNode(call, { node, to, drain: drainOptions(run) });
    },
  );
  if (volumes) {
    const options = { for: 'volumes', node: node.name, timeoutMs: Math.min(VOLUME_DETACH_MS, timeout) } as const;
    await tryFor(run, options, (activities, call) => activities.awaitVolumes(call, node));
  }
  if (budget.isOverdrawn(change, down)) throw new Stopped();
}
