import { Context } from '@temporalio/activity';
import type { HookRun } from '../../api/activities.js';
import type { Command } from '../../api/command.js';
import type { Finding } from '../../api/finding.js';
import { blocked, blockedUntilFixed, done, waiting } from '../../api/outcome.js';
import { kubectl } from '../../domain/commands.js';
import type { Kubernetes } from '../../kubernetes/client.js';
import { annotateJob, createJob, type Job, listJobs, newestPodOf } from '../../kubernetes/jobs.js';
import type { Clusters } from '../../operations/clusters.js';
import type { ActivitySettings } from '../../operations/settings.js';
import { defineActivity } from '../activity.js';
import { requireLock } from '../cluster/lock.js';
import { HOOK_ID_LABEL, hookId, hookJob } from './hook-job.js';

const FAILED = 'HookFailed';
/** Names the activity that told the workflow of a Job's failure. */
const REPORTED_BY = 'talos-belay/failure-reported-by';

export function hookActivities(clusters: Clusters, { hookNamespace = 'default' }: ActivitySettings) {
  return {
    runHook: defineActivity(clusters, async (context, input: HookRun) => {
      const { call, cluster, signal } = context;
      const { kubernetes } = cluster;
      const attempts = await listJobs(kubernetes, hookNamespace, `${HOOK_ID_LABEL}=${hookId(call, input)}`);
      let job = attempts.toSorted((a, b) => attemptOf(a) - attemptOf(b)).at(-1);

      if (!job || (call.retried === FAILED && wasReportedEarlier(job))) {
        const { hook } = input;
        // The Job has been deleted. A wait that shows no cause is given the whole hook.
        if (!('image' in hook)) return waiting();
        if (!cluster.trust.mayRun(hook, [call.run, input.node, ...Object.values({ ...input.versions })])) {
          return blockedUntilFixed(cluster.trust.refusal(`Running the hook ${hook.name}`, 'skip it', input.node));
        }
        // An after hook undoes what its before hook did, which is owed even by a run that has lost the lock.
        if (input.phase.startsWith('before')) await requireLock(context);
        signal.throwIfAborted();
        job = await createJob(
          kubernetes,
          hookNamespace,
          hookJob(call, { ...input, hook }, job ? attemptOf(job) + 1 : 1),
        );
      }

      if (job.state === 'complete') return done();
      if (job.state === 'running') return waiting(await progressOf(kubernetes, job, input));
      const failure = await failureOf(kubernetes, job, input);
      if (!job.annotations[REPORTED_BY]) await annotateJob(kubernetes, job, { [REPORTED_BY]: thisActivity() });
      return blocked(failure);
    }),
  };
}

function attemptOf({ name }: Job): number {
  return Number(name.slice(name.lastIndexOf('-') + 1));
}

/** `retry` answers a failure that the operator has seen, never that of the Job which the same `retry` started. */
function wasReportedEarlier({ annotations }: Job): boolean {
  return ![undefined, thisActivity()].includes(annotations[REPORTED_BY]);
}

/** The same for every attempt that Temporal makes at one activity. */
function thisActivity(): string {
  const { workflowExecution, activityId } = Context.current().info;
  return `${workflowExecution?.runId}/${activityId}`;
}

async function progressOf(kubernetes: Kubernetes, job: Job, input: HookRun): Promise<Finding> {
  const pod = await newestPodOf(kubernetes, job);
  const state = !pod ? 'has no pod yet' : pod.heldBy ? `has not started (${pod.heldBy})` : 'is running';
  return {
    reason: 'HookRunning',
    message: `${title(input)} ${state}.`,
    node: input.node,
    commands: [describeJobCommand(job)],
  };
}

/** A log can hold a secret, and a finding goes into the history and to every receiver, so it only says where that is. */
async function failureOf(kubernetes: Kubernetes, job: Job, input: HookRun): Promise<Finding> {
  const pod = await newestPodOf(kubernetes, job);
  const cause =
    job.reason === 'DeadlineExceeded'
      ? `did not finish within ${input.hook.activeDeadlineSeconds} s`
      : `failed${pod?.exitCode === undefined ? '' : ` with exit code ${pod.exitCode}`}`;
  return {
    reason: FAILED,
    message: `${title(input)} ${cause}.`,
    node: input.node,
    commands: [pod ? kubectl('Read its log', '-n', job.namespace, 'logs', pod.name) : describeJobCommand(job)],
  };
}

function describeJobCommand({ namespace, name }: Job): Command {
  return kubectl('See the Job', '-n', namespace, 'describe', 'job', name);
}

function title({ phase, hook, node }: HookRun): string {
  return `The ${phase} hook ${hook.name}${node ? ` for ${node}` : ''}`;
}
