import { CancelledFailure, condition } from '@temporalio/workflow';
import { command } from '../api/command.js';
import { type Finding } from '../api/finding.js';
import type { Progress, RunOutcome } from '../api/progress.js';
import { failure } from './failure.js';
import { closeHooks, closeNodeHooks } from './hooks.js';
import { Abandoned, Fatal, Stopped } from './interruptions.js';
import { publish } from './reporting.js';
import { settle } from './requests.js';
import type { Run } from './run.js';
import { releaseSilences } from './silences.js';
import { tryFor } from './waits.js';

/** How long each step of the clean-up may take. */
const CLEAN_UP_MS = 2 * 60_000;

/** An abort waits for the nodes in flight, but no longer than `nodes.timeout`. */
export async function enforceAbort(run: Run): Promise<void> {
  await condition(() => run.aborting);
  if (!run.state.request) return;
  await condition(() => run.givenUp, run.request.nodes.timeout, { summary: 'abort waits for nodes in flight' });
  run.givenUp = true;
}

/** The outcome of a run that was cut short. Any other error is a bug, which fails the task and leaves the run be. */
export function endingOf(run: Run, error: unknown): RunOutcome {
  if (error instanceof Fatal) {
    run.state.problems = error.findings;
    return 'failed';
  }
  if (error instanceof Abandoned) run.warn(...error.findings);
  else if (!(error instanceof Stopped)) throw error;
  return 'aborted';
}

/** Runs on every way out. What cannot be cleared is listed, with the commands that clear it. */
export async function cleanUp(run: Run): Promise<void> {
  const { state } = run;
  run.forgetParkedWaits();
  run.dropPlan();
  run.failing = false;

  if (state.lock === 'held' && !state.problems.some(({ reason }) => reason === 'LockLost')) {
    const left = await tryFor(run, { summary: 'release claims', timeoutMs: CLEAN_UP_MS }, (act, call) =>
      act.sweepClaims(call),
    );
    run.warn(...(left ?? [UNSWEPT]));
  }
  await closeNodeHooks(run);
  await closeHooks(run);
  await releaseSilences(run);
  if (state.lock !== 'none') {
    const released = await tryFor(run, { summary: 'unlock the cluster', timeoutMs: CLEAN_UP_MS }, (act, call) =>
      act.releaseLock(call),
    );
    if (released === undefined) run.warn(STILL_LOCKED);
    state.lock = 'none';
  }
}

const UNSWEPT: Finding = {
  reason: 'LeftInCluster',
  message: 'Nodes may still be claimed and cordoned. The next run deals with them.',
  commands: [command('See the nodes', 'kubectl', 'get', 'nodes')],
};

const STILL_LOCKED: Finding = {
  reason: 'LeftInCluster',
  message: 'The cluster may still be locked. The next run from this Temporal takes the lock over.',
  commands: [command('Clear the lock', 'kubectl', '-n', 'kube-system', 'delete', 'lease', 'belay')],
};

/** The final progress. An aborted or failed run throws it, so that Temporal never shows one as Completed. */
export function conclude(run: Run, ending: RunOutcome): Progress {
  const { state } = run;
  for (const entry of state.requests.filter(({ verdict }) => verdict === 'pending')) {
    settle(run, entry, 'unserved', 'The run was aborted first. Send the request again to start a new one.');
  }
  state.waits = [];
  run.outcome = ending;
  const progress = publish(run);

  if (ending === 'failed') {
    throw failure(
      state.request ? 'Failed' : 'Refused',
      state.problems.map(({ message }) => message).join('\n'),
      progress,
    );
  }
  if (ending !== 'aborted' || !run.abort) return progress;
  throw run.abort.cancelled ? new CancelledFailure(run.abort.reason) : failure('Aborted', run.abort.reason, progress);
}
