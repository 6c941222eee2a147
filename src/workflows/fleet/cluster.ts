import { WorkflowExecutionAlreadyStartedError } from '@temporalio/common';
import {
  ActivityCancellationType,
  condition,
  ParentClosePolicy,
  proxyActivities,
  startChild,
} from '@temporalio/workflow';
import type { RunReading } from '../../activities/fleet.js';
import type { Activities } from '../../activities/index.js';
import { WORKFLOW_TYPE, workflowIdOf } from '../../api/cluster-upgrade.js';
import { about, isInTrouble, isSettled } from '../../api/fleet-upgrade.js';
import { markdownText } from '../../api/markdown.js';
import { digest } from '../../api/outcome.js';
import { describeTarget, type Target } from '../../api/plan.js';
import { catching, Stopped, unless } from '../interruptions.js';
import type { ClusterState, Rollout } from './rollout.js';

/** For activities that need nothing but Temporal itself. They are retried for as long as it takes. */
export function patiently(summary: string) {
  return proxyActivities<Activities>({
    summary,
    startToCloseTimeout: '2h',
    heartbeatTimeout: '8s',
    retry: { initialInterval: '100ms', maximumInterval: '10s' },
    cancellationType: ActivityCancellationType.TRY_CANCEL,
  });
}

/** Sees one cluster through: waits for its turn, starts its run and follows it. It returns early when winding down. */
export async function upgradeCluster(rollout: Rollout, cluster: ClusterState): Promise<void> {
  const leaving = () => isSettled(cluster) || rollout.windingDown;
  while (!leaving()) {
    if (cluster.run) await follow(rollout, cluster, leaving);
    else if (rollout.next === cluster) await start(rollout, cluster);
    else await condition(() => rollout.next === cluster || leaving());
  }
}

/** Aborts the cluster's run and waits for its end, if the fleet started it. Anyone else's is left alone. */
export async function abortCluster(rollout: Rollout, cluster: ClusterState): Promise<void> {
  const { name, run: { firstRunId } = {} } = cluster;
  if (firstRunId === undefined) {
    cluster.run = undefined;
    return rollout.setStep(cluster, 'pending');
  }
  await patiently(`abort ${name}`).abortClusterRun({ cluster: name, firstRunId });
  const leaving = () => !cluster.run || rollout.givenUp;
  while (!leaving()) await follow(rollout, cluster, leaving);
  if (cluster.run) rollout.warn(about(name, { reason: 'StillAborting', message: 'Its run has not ended yet.' }));
}

/** Temporal starts a child exactly once, whatever becomes of the worker, and refuses to while its ID is in use. */
async function start(rollout: Rollout, cluster: ClusterState): Promise<void> {
  const run: ClusterState['run'] = {};
  cluster.run = run;
  rollout.setStep(cluster, 'running');
  try {
    const { firstExecutionRunId } = await startChild(WORKFLOW_TYPE, {
      workflowId: workflowIdOf(cluster.name),
      args: [cluster.request],
      // The run outlives a fleet that is terminated, or that continues as new.
      parentClosePolicy: ParentClosePolicy.ABANDON,
      staticSummary: markdownText(`Upgrade ${cluster.name}`),
    });
    Object.assign(run, { firstRunId: firstExecutionRunId, runId: firstExecutionRunId });
  } catch (error) {
    if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
    run.isForeign = true;
  }
}

/** Waits for the next change in the cluster's run. */
async function follow(rollout: Rollout, cluster: ClusterState, leaving: () => boolean): Promise<void> {
  const { name, run, step, causes } = cluster;
  // Someone else's run is looked at once first, so that a later one is never taken for it.
  const known = run?.runId === undefined ? undefined : { step, causes: digest(causes) };
  const watch = () => patiently(`follow ${name}`).watchClusterRun({ cluster: name, runId: run?.runId, known });
  const seen = await catching(Stopped, unless(leaving, watch));
  if (!seen || !run || cluster.run !== run) return;

  run.runId = seen.runId;
  if (seen.ended) cluster.run = undefined;
  if (!seen.ended || isInTrouble(seen)) rollout.setStep(cluster, seen.step, seen.causes);
  else if (run.isForeign) rollout.setStep(cluster, 'pending');
  else settle(rollout, cluster, seen);
}

/** Anyone may send a run a second request, such as to take a canary back. Its success is then not the fleet's. */
function settle(rollout: Rollout, cluster: ClusterState, { step, reached = {} }: RunReading): void {
  const { target } = cluster;
  const isReached = (product: keyof Target) => target[product] === undefined || target[product] === reached[product];
  if (isReached('talos') && isReached('kubernetes')) return rollout.setStep(cluster, step);
  const message = `Its run was given another target, and ended at ${describeTarget(reached)}.`;
  rollout.setStep(cluster, 'failed', [{ reason: 'TargetChanged', message }]);
}
