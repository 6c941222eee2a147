import { condition, setCurrentDetails, upsertMemo, workflowInfo } from '@temporalio/workflow';
import { conditionsOf } from '../domain/conditions.js';
import { renderDetails } from '../domain/details.js';
import type { RunEvent } from '../domain/notification.js';
import type { Progress, RunMemo, RunOutcome } from '../domain/progress.js';
import { progressOf } from './progress.js';
import type { Run } from './run.js';
import { aside } from './waits.js';

/** Keeps the conditions, the Web UI and the notifications in step with the run, within the task that changed it. */
export async function publishProgress(run: Run): Promise<void> {
  const { state } = run;
  const gist = () => {
    const { nodes, stages, waitingOn, ...progress } = progressOf(run);
    const steps = nodes.map(({ step }) => step).join();
    return JSON.stringify([
      progress.state,
      progress.generation,
      progress.observedGeneration,
      run.hasPendingRequests,
      run.paused,
      stages,
      waitingOn,
      steps,
    ]);
  };
  for (;;) {
    const { waitingOn } = publish(run);
    // A retry unblocks a wait only until its next look, which is not yet news.
    const retrying = state.waits.some((wait) => wait.retried !== undefined);
    if (run.blocked !== state.announcedBlock && !retrying && !run.windingDown) {
      state.announcedBlock = run.blocked;
      announce(run, { event: run.blocked ? 'blocked' : 'resumed', causes: waitingOn.filter((wait) => wait.blocked) });
    }
    const published = gist();
    await condition(() => gist() !== published);
  }
}

export function publish(run: Run): Progress {
  const { state } = run;
  const facts = { ...progressOf(run), pauseReason: state.pauseReason };
  state.conditions = conditionsOf(facts, state.conditions, new Date().toISOString());
  const progress = progressOf(run);

  const { workflowId, memo = {} } = workflowInfo();
  setCurrentDetails(renderDetails(progress, workflowId));
  const { talos, kubernetes } = progress.target;
  const wanted = { state: progress.state, outcome: progress.outcome, talos, kubernetes } satisfies RunMemo;
  const changes = Object.entries(wanted).filter(([key, value]) => (memo[key] ?? null) !== (value ?? null));
  if (changes.length > 0) upsertMemo(Object.fromEntries(changes.map(([key, value]) => [key, value ?? null])));
  return progress;
}

export function announce({ state }: Run, event: Omit<RunEvent, 'target'>): void {
  state.outbox.push({ ...event, target: state.target });
}

/** A run that found nothing to do is not news, and neither is a plan. */
export async function announceEnd(run: Run, outcome: RunOutcome): Promise<void> {
  const { state } = run;
  if (state.started || state.changed || state.announcedBlock || (outcome === 'failed' && !state.dryRunPlan)) {
    const left = state.warnings.filter(({ reason }) => reason === 'LeftInCluster');
    const aborted = outcome === 'aborted' && run.abort ? [{ reason: 'Aborted', message: run.abort.reason }] : [];
    announce(run, { event: 'finished', outcome, causes: [...aborted, ...state.problems, ...left] });
  }
  Object.assign(state, { started: false, announcedBlock: false });
  await condition(() => state.outbox.length === 0);
}

/** Sends notifications in order. The upgrade waits for none of them but the last. */
export async function deliverNotifications(run: Run): Promise<void> {
  const { outbox } = run.state;
  for (;;) {
    await condition(() => outbox.length > 0);
    const [event] = outbox;
    if (event) await aside(run, `notify: ${event.event}`, (act, call) => act.notify(call, event));
    outbox.shift();
  }
}
