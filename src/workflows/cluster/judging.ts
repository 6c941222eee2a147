import { ActivityFailure, condition } from '@temporalio/workflow';
import type { Amendment, PlanSummary, Stretch } from '../../api/activities.js';
import type { Finding } from '../../api/finding.js';
import { includesTarget } from '../../api/plan.js';
import type { Request } from '../../api/request.js';
import { activities, workerError } from '../runtime/activities.js';
import { Abandoned, Fatal, Stopped } from '../runtime/interruptions.js';
import { callOff, callsOff, limitsOfRevert } from './calling-off.js';
import type { RequestEntry } from './requests.js';
import type { Run } from './run.js';
import { readWindows } from './safeguards/windows.js';
import { type Attempt, waitFor } from './waits/wait-for.js';

const FIRST_REQUEST_MS = 10_000;
/** Someone is watching a run that has just started, and should soon hear that its cluster cannot be reached. */
const FIRST_READING_MS = 4_000;
const READ_REQUEST = 'read request';

/** Waits until a request has been accepted. Nothing has been touched if none is. */
export async function acceptedRequest({ control, requests }: Run): Promise<Request> {
  const heard = () => requests.inForce !== undefined || requests.verdicts.length > 0 || control.aborting;
  if (!heard() && !(await condition(heard, FIRST_REQUEST_MS, { summary: 'first request' }))) {
    const message = 'The workflow was started with no input, and no request signal came within 10 s.';
    throw new Fatal([{ reason: 'NoRequest', message }]);
  }
  await condition(() => requests.inForce !== undefined || !requests.hasPending || control.aborting);
  if (control.aborting) throw new Stopped();
  if (!requests.inForce) throw new Fatal(requests.lastProblems);
  return requests.inForce;
}

/** Judges requests one at a time, in the order in which they came, beside whatever else the run is doing. */
export async function judgeRequests(run: Run): Promise<void> {
  const { control, requests } = run;
  for (;;) {
    await condition(() => requests.hasPending && !control.aborting);
    const [entry] = requests.pending;
    if (!entry) continue;
    const problems = await judge(run, entry).catch(problemsOf);
    if (problems.length === 0 || control.aborting) continue;
    if (entry.runNow) {
      control.warn({ reason: 'SignalIgnored', message: 'run-now was ignored: the request before it was rejected.' });
    }
    requests.reject(entry, problems);
  }
}

/** Returns the problems for which the request is rejected. */
async function judge(run: Run, entry: RequestEntry): Promise<Finding[]> {
  const { cluster, requests } = run;
  const { identity, body: patch, mode } = entry;
  if (identity) await ask(run, requests.inForce, (activities, call) => activities.identifyCluster(call, identity));
  const amendment = await activities(READ_REQUEST).readRequest({ cluster, given: requests.given, patch, mode });
  if ('problems' in amendment) return amendment.problems;
  if (amendment.changed.length === 0) {
    if (entry.runNow) run.windows.override();
    requests.acknowledge(entry, amendment);
    return [];
  }

  const summary = await check(run, amendment.request);
  // That is no fault of the request. The run makes the same check before each stage, and waits for it there.
  const problems = summary.problems.filter(({ reason }) => reason !== 'NotChecked' || amendment.request.dryRun);
  if (problems.length > 0) {
    if (!requests.inForce) run.plan.refused(summary);
    return problems;
  }
  const stretches = await readWindows(amendment.request);
  if (!run.control.aborting) accept(run, entry, amendment, summary, stretches);
  return [];
}

/** Once the run is under way it disturbs the cluster's health, which is then not held against a request. */
function check(run: Run, request: Request): Promise<PlanSummary> {
  const scope = run.lock.isWanted ? 'request' : 'full';
  const limits = () => (callsOff(run, request) ? limitsOfRevert(run) : run.limits);
  return ask(run, request, (activities, call) => activities.planUpgrade(call, { request, limits: limits(), scope }));
}

function ask<T>(run: Run, request: Request | undefined, attempt: Attempt<T>): Promise<T> {
  const timeoutMs = run.lock.isWanted && request ? request.nodes.timeout : FIRST_READING_MS;
  return waitFor(run, { for: 'requestCheck', timeoutMs }, attempt);
}

function accept(run: Run, entry: RequestEntry, amendment: Amendment, summary: PlanSummary, stretches: Stretch[]): void {
  const { plan, requests, windows } = run;
  const isSameTarget =
    includesTarget(amendment.target, requests.target) && includesTarget(requests.target, amendment.target);
  if (entry.runNow) windows.override();
  else if (!isSameTarget && requests.inForce) windows.endOverride();
  windows.read(stretches);

  const consequences = callsOff(run, amendment.request) ? callOff(run, entry) : [];
  requests.accept(entry, amendment, [...consequences, ...summary.gist]);
  plan.checked(summary);
  if (run.lock.isWanted) plan.outdate();
  else plan.read(summary, requests.generation, run.record.counts);
}

function problemsOf(error: unknown): Finding[] {
  if (error instanceof Abandoned || error instanceof Fatal) return error.findings;
  if (error instanceof ActivityFailure) return [workerError(READ_REQUEST, error)];
  throw error;
}
