import { ActivityFailure, condition, rootCause } from '@temporalio/workflow';
import type { Amendment, PlanSummary } from '../activities/cluster/planning.js';
import type { Finding } from '../api/finding.js';
import { describeTarget } from '../api/plan.js';
import type { Request } from '../api/request.js';
import { Abandoned, Fatal, Stopped } from './interruptions.js';
import { absorb } from './planning.js';
import type { Run } from './run.js';
import type { RunState } from './state.js';
import { activities, waitFor } from './waits.js';

type Entry = RunState['requests'][number];

const FIRST_REQUEST_MS = 10_000;
/** Someone is watching a run that has just started, and should soon hear that its cluster cannot be reached. */
const FIRST_READING_MS = 4_000;
const MOST_PENDING = 50;
/** Pending requests travel in payloads, and one that is over Temporal's limit would end the workflow. */
const MOST_PENDING_CHARACTERS = 400_000;
const MOST_JUDGED = 20;

export function receiveRequest(run: Run, body: unknown, id?: string): void {
  const { state } = run;
  const entry: Entry = { id, receivedAt: new Date().toISOString(), verdict: 'pending', message: '', body };
  state.requests.push(entry);
  const pending = state.requests.filter(({ verdict }) => verdict === 'pending');
  const refuse = (message: string) => reject(run, entry, [{ reason: 'InvalidRequest', message }]);
  if (pending.length > MOST_PENDING) refuse(`${MOST_PENDING} requests are already waiting to be judged.`);
  else if (JSON.stringify(pending).length > MOST_PENDING_CHARACTERS) refuse('The request is too large.');
}

/** Waits until a request has been accepted. Nothing has been touched if none is. */
export async function firstRequest(run: Run): Promise<Request> {
  const { state } = run;
  const heard = () => state.requests.length > 0 || run.aborting;
  if (!heard() && !(await condition(heard, FIRST_REQUEST_MS, { summary: 'first request' }))) {
    const message = 'The workflow was started with no input, and no request signal came within 10 s.';
    throw new Fatal([{ reason: 'NoRequest', message }]);
  }
  await condition(() => state.request !== undefined || !run.hasPendingRequests || run.aborting);
  if (run.aborting && !state.stage) throw new Stopped();
  if (!state.request) throw new Fatal(state.problems);
  return state.request;
}

/** Judges requests one at a time, in the order in which they came, beside whatever else the run is doing. */
export async function judgeRequests(run: Run): Promise<void> {
  for (;;) {
    await condition(() => run.hasPendingRequests && !run.aborting);
    const entry = run.state.requests.find(({ verdict }) => verdict === 'pending');
    if (!entry) continue;
    const problems = await judge(run, entry).catch(problemsOf);
    if (problems.length > 0 && !run.aborting) reject(run, entry, problems);
  }
}

/** Returns the problems for which the request is rejected. */
async function judge(run: Run, entry: Entry): Promise<Finding[]> {
  const { state } = run;
  const amendment = await activities('read request').readRequest({
    cluster: state.cluster,
    given: state.given,
    patch: entry.body,
  });
  if ('problems' in amendment) return amendment.problems;
  if (amendment.changed.length === 0) {
    settle(run, entry, 'unchanged', 'The run already had this request.');
    return [];
  }

  const { request } = amendment;
  const underWay = state.lock !== 'none';
  const briefing = await waitFor(
    run,
    { summary: 'check request', kind: 'best-effort', timeoutMs: underWay ? request.nodes.timeout : FIRST_READING_MS },
    (act, call) => act.planUpgrade(call, { request, limits: state.limits, scope: underWay ? 'request' : 'full' }),
  );
  if (!state.request) state.dryRunPlan = briefing.plan;
  if (briefing.problems.length === 0 && !run.aborting) accept(run, entry, amendment, briefing);
  return briefing.problems;
}

function accept(run: Run, entry: Entry, { given, request, target, changed }: Amendment, briefing: PlanSummary): void {
  const { state } = run;
  const first = state.request === undefined;
  if (target.talos !== state.target.talos || target.kubernetes !== state.target.kubernetes) {
    state.runNow = entry.runNow ?? (first && state.runNow);
  }
  Object.assign(state, {
    given,
    request,
    target,
    generation: state.generation + 1,
    clusterId: briefing.clusterId,
    stale: true,
    passes: {},
    problems: [],
    planWarnings: briefing.warnings,
    dryRunPlan: briefing.plan,
  } satisfies Partial<RunState>);
  if (state.lock === 'none') absorb(run, briefing);
  const message = `The target is ${describeTarget(target)}.`;
  settle(run, entry, 'accepted', first ? message : `It changed ${changed.join(', ')}. ${message}`);
}

function reject(run: Run, entry: Entry, problems: Finding[]): void {
  if (!run.state.request) run.state.problems = problems;
  settle(run, entry, 'rejected', problems.map(({ message }) => message).join('\n'));
}

export function settle(run: Run, entry: Entry, verdict: Entry['verdict'], message: string): void {
  Object.assign(entry, { verdict, message, body: undefined, runNow: undefined });
  const forgotten = run.state.requests.filter((other) => other.verdict !== 'pending').slice(0, -MOST_JUDGED);
  run.state.requests = run.state.requests.filter((other) => !forgotten.includes(other));
}

function problemsOf(error: unknown): Finding[] {
  if (error instanceof Abandoned || error instanceof Fatal) return error.findings;
  if (!(error instanceof ActivityFailure)) throw error;
  return [{ reason: 'WorkerError', message: `The worker could not read the request: ${rootCause(error)}` }];
}
