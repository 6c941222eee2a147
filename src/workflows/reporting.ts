import { defineSearchAttributeKey } from '@temporalio/common';
import { condition, setCurrentDetails, upsertMemo, upsertSearchAttributes, workflowInfo } from '@temporalio/workflow';
import { STATE_ATTRIBUTE } from '../api/cluster-upgrade.js';
import { type Finding } from '../api/finding.js';
import { type RunEvent } from '../api/notification.js';
import type { Progress, RunMemo, RunOutcome } from '../api/progress.js';
import { conditionsOf } from './cluster/status/conditions.js';
import { renderDetails } from './cluster/status/details.js';
import { isOutsideWindow, progressOf, stateOf, waitingOnOf } from './progress.js';
import type { Run } from './run.js';
import { aside } from './waits.js';

const STATE = defineSearchAttributeKey(STATE_ATTRIBUTE, 'KEYWORD');

/** Keeps the conditions and the Web UI in step with the run, within the task that changed it. */
export async function publishProgress(run: Run): Promise<void> {
  const { state } = run;
  // This is asked several times in every task, so it reads nothing that grows with the cluster.
  const gist = () =>
    [
      run.revision,
      stateOf(run),
      state.generation,
      run.hasPendingRequests,
      run.paused,
      state.searchable,
      isOutsideWindow(run),
      ...state.waits.map(({ summary, findings, changedAt, blocked }) => [summary, findings.length, changedAt, blocked]),
    ].join();
  for (;;) {
    publish(run);
    const published = gist();
    await condition(() => gist() !== published);
  }
}

export function publish(run: Run): Progress {
  const { state } = run;
  const facts = { ...progressOf(run), pauseReason: state.pauseReason };
  state.conditions = conditionsOf(facts, state.conditions, new Date().toISOString());
  const progress = progressOf(run);

  const { workflowId, memo = {}, typedSearchAttributes } = workflowInfo();
  setCurrentDetails(renderDetails(progress, workflowId));
  const { talos, kubernetes } = progress.target;
  const wanted = { state: progress.state, outcome: progress.outcome, talos, kubernetes } satisfies RunMemo;
  const changes = Object.entries(wanted).filter(([key, value]) => (memo[key] ?? null) !== (value ?? null));
  if (changes.length > 0) upsertMemo(Object.fromEntries(changes.map(([key, value]) => [key, value ?? null])));
  const value = progress.outcome ?? progress.state;
  if (state.searchable && typedSearchAttributes.get(STATE) !== value) upsertSearchAttributes([{ key: STATE, value }]);
  return progress;
}

/** Setting a search attribute that the namespace lacks would wedge the workflow, so the run asks first. */
export async function findSearchAttribute(run: Run): Promise<void> {
  if (run.state.searchable !== undefined) return;
  await aside(run, 'look for the search attribute', async (act) => {
    run.state.searchable = await act.hasStateAttribute();
    return [];
  });
}

export function announce({ state }: Run, event: Omit<RunEvent, 'target'>): void {
  state.outbox.push({ ...event, target: state.target });
}

export async function announceBlocks(run: Run): Promise<void> {
  const { state } = run;
  // A retry unblocks a wait at least until its next look, which is not yet news.
  const retrying = () => state.waits.some(({ retried, spentMs, parked }) => retried && spentMs === 0 && !parked);
  for (;;) {
    await condition(() => run.blocked !== state.announcedBlock && !retrying() && !run.windingDown);
    state.announcedBlock = run.blocked;
    const causes = waitingOnOf(run).filter((wait) => wait.blocked);
    announce(run, { event: run.blocked ? 'blocked' : 'resumed', causes });
  }
}

/** A run that found nothing to do is not news, and neither is a plan. */
export async function announceEnd(run: Run, outcome: RunOutcome): Promise<void> {
  const { state } = run;
  if (state.started || state.changed || state.announcedBlock || (outcome === 'failed' && !state.dryRunPlan)) {
    const left = state.warnings.filter(({ reason }) => reason === 'LeftInCluster');
    const aborted: Finding[] =
      outcome === 'aborted' && run.abort ? [{ reason: 'Aborted', message: run.abort.reason }] : [];
    announce(run, { event: 'finished', outcome, causes: [...aborted, ...state.problems, ...left] });
  }
  Object.assign(state, { started: false, announcedBlock: false });
  await sentNotifications(run);
}

export function sentNotifications({ state }: Run): Promise<void> {
  return condition(() => state.outbox.length === 0);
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
