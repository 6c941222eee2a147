import { CancellationScope, defineQuery, setHandler } from '@temporalio/workflow';
import { PROGRESS_QUERY, type SignalInput, type SignalName } from '../api/cluster-upgrade.js';
import type { Progress } from '../api/progress.js';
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
    retry: ['Try again what is blocked. Takes {"node": NAME}.', (input) => answer(run, 'retry', input, retry)],
    skip: [
      'Go on without what is blocked or waiting. Takes {"node": NAME}.',
      (input) => answer(run, 'skip', input, (wait, fields) => skip(run, wait, fields)),
    ],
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

/** Gives an answer to the waits that it is for. One that names no node is for what is blocked, if anything is. */
function answer(run: Run, signal: SignalName, input: unknown, give: (wait: OpenWait, fields: SignalInput) => void) {
  const fields = fieldsOf(input);
  const { node } = fields;
  // A misspelt `node` must not widen the answer to every node.
  const stray = Object.keys(fields).find((key) => key !== 'node' && key !== 'reason');
  if (stray !== undefined && node === undefined) {
    return ignore(run, `${signal} was ignored: it takes "node" and "reason", not "${stray.slice(0, 100)}".`);
  }

  const isMeant = (wait: OpenWait) =>
    node === undefined ? wait.blocked === run.blocked : [wait, ...wait.findings].some((about) => about.node === node);
  const waits = run.state.waits.filter((wait) => wait.findings.length > 0 && isMeant(wait));
  if (waits.length === 0) {
    ignore(run, `${signal} was ignored: ${node === undefined ? 'nothing is' : `${node} is not`} blocked or waiting.`);
  }
  for (const wait of waits) give(wait, fields);
}

function retry(wait: OpenWait): void {
  if (wait.blocked) wait.retried = wait.findings[0]?.reason;
  wait.blocked = false;
  wait.spentMs = 0;
}

function skip(run: Run, wait: OpenWait, { node, reason }: SignalInput): void {
  const cause = wait.findings.find((finding) => finding.node === node) ?? wait.findings[0];
  const named = wait.findings.flatMap((finding) => finding.node ?? []).filter((name) => !node || name === node);
  const nodes = { node: wait.node ? [wait.node] : [], named, pass: [], never: [] }[wait.onSkip];
  if (wait.onSkip === 'pass') wait.passed = true;
  else if (nodes.length === 0) return ignore(run, `skip was ignored, as this cannot be skipped: ${cause?.message}`);
  for (const name of nodes) run.skipNode(name);
  run.warn({ reason: 'Skipped', message: `Skipped${reason ? ` (${reason})` : ''}: ${cause?.message}`, node: nodes[0] });
}

function ignore(run: Run, message: string): void {
  run.warn({ reason: 'SignalIgnored', message });
}
