import { CancellationScope, defineQuery, setHandler } from '@temporalio/workflow';
import { PROGRESS_QUERY, type SignalInput, type SignalName } from '../domain/contract.js';
import type { Progress } from '../domain/progress.js';
import { progressOf } from './progress.js';
import { receiveRequest } from './requests.js';
import type { Run } from './run.js';
import { fieldsOf, listenTo, type SignalTable } from './signals.js';
import type { OpenWait } from './state.js';

export function listen(run: Run, input: unknown): void {
  if (input !== undefined && input !== null) receiveRequest(run, input);

  const signals: SignalTable<SignalName> = {
    pause: ['Start no more nodes. Those past their point of no return finish.', (input) => pause(run, fieldsOf(input))],
    resume: ['Go on after a pause.', () => resume(run)],
    abort: [
      'Finish the nodes in flight, clean up and end. Send it again to stop waiting.',
      (input) => abort(run, fieldsOf(input)),
    ],
    'run-now': ['Ignore the maintenance windows for this target.', () => runNow(run)],
    retry: ['Try again what is blocked. Takes {"node": NAME}.', (input) => retry(run, fieldsOf(input))],
    skip: ['Go on without what is blocked or waiting. Takes {"node": NAME}.', (input) => skip(run, fieldsOf(input))],
    request: ['Merge a request into this run.', (body, receipt) => receiveRequest(run, body, fieldsOf(receipt).id)],
  };
  listenTo(signals, (message) => ignore(run, message));
  setHandler(defineQuery<Progress>(PROGRESS_QUERY), () => progressOf(run), {
    description: 'Where the upgrade stands.',
  });

  CancellationScope.current().cancelRequested.catch(() => {
    run.abort = { reason: run.abort?.reason ?? 'The workflow was cancelled.', cancelled: true };
  });
}

function pause(run: Run, { reason }: SignalInput): void {
  if (run.paused) ignore(run, 'pause was ignored: the run is already paused.');
  else run.state.pauseReason = reason ?? 'An operator paused the run.';
}

function resume(run: Run): void {
  if (!run.paused) return ignore(run, 'resume was ignored: the run is not paused.');
  run.state.pauseReason = undefined;
  // People pause in order to change things.
  if (run.idle && run.state.stage) run.state.stale = true;
}

function abort(run: Run, { reason }: SignalInput): void {
  if (run.aborting) run.givenUp = true;
  else run.abort = { reason: reason ?? 'An operator aborted the run.', cancelled: false };
}

function runNow(run: Run): void {
  run.state.runNow = true;
  // It is meant for the latest target, even one that has yet to be judged.
  for (const request of run.state.requests) if (request.verdict === 'pending') request.runNow = true;
}

function retry(run: Run, { node }: SignalInput): void {
  for (const wait of addressed(run, 'retry', node)) {
    const retried = wait.blocked ? wait.findings[0]?.reason : undefined;
    Object.assign(wait, { retried, blocked: false, spentMs: 0 } satisfies Partial<OpenWait>);
  }
}

function skip(run: Run, { node, reason }: SignalInput): void {
  for (const wait of addressed(run, 'skip', node)) {
    const named = wait.findings.flatMap((finding) => finding.node ?? []).filter((name) => !node || name === node);
    const cause = wait.findings[0]?.message;
    if (wait.onSkip === 'never' || (wait.onSkip === 'named' && named.length === 0)) {
      ignore(run, `skip was ignored, as this cannot be skipped: ${cause}`);
      continue;
    }
    wait.skip = wait.onSkip === 'pass' ? [] : wait.node ? [wait.node] : named;
    run.warn({ reason: 'Skipped', message: `Skipped${reason ? ` (${reason})` : ''}: ${cause}`, node: wait.skip[0] });
  }
}

/** The waits that an answer applies to. One that names no node is for what is blocked, if anything is. */
function addressed(run: Run, signal: SignalName, node: string | undefined): OpenWait[] {
  const shown = run.state.waits.filter((wait) => wait.findings.length > 0);
  const waits = node
    ? shown.filter((wait) => wait.node === node || wait.findings.some((finding) => finding.node === node))
    : shown.filter((wait) => wait.blocked === run.blocked);
  if (waits.length === 0)
    ignore(run, `${signal} was ignored: ${node ? `${node} is not` : 'nothing is'} blocked or waiting.`);
  return waits;
}

function ignore(run: Run, message: string): void {
  run.warn({ reason: 'SignalIgnored', message });
}
