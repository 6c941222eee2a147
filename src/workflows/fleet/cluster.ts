import { WorkflowExecutionAlreadyStartedError } from '@temporalio/common';
import { condition, ParentClosePolicy, startChild } from '@temporalio/workflow';
import type { RunReading } from '../../api/activities.js';
import { WORKFLOW_TYPE, workflowIdOf } from '../../api/cluster-upgrade.js';
import { about, isInTrouble, isSettled } from '../../api/fleet-upgrade.js';
import { markdownText } from '../../api/markdown.js';
import { digest } from '../../api/outcome.js';
import { describeTarget, includesTarget } from '../../api/plan.js';
import { retriedActivities } from '../runtime/activities.js';
import { catching, Stopped, unless } from '../runtime/interruptions.js';
import type { FleetRun } from './run.js';
import type { FleetCluster } from './waves.js';

/** Sees one cluster through: waits for its turn, starts its run and follows it. It returns early when winding down. */
export async function upgradeCluster(fleet: FleetRun, cluster: FleetCluster): Promise<void> {
  const isLeaving = () => isSettled(cluster) || fleet.windingDown;
  while (!isLeaving()) {
    if (cluster.run) await follow(fleet, cluster, isLeaving);
    else if (fleet.next === cluster) await start(fleet, cluster);
    else await condition(() => fleet.next === cluster || isLeaving());
  }
}

/** Aborts the cluster's run and waits for its end, if the fleet started it. Anyone else's is left alone. */
export async function abortCluster(fleet: FleetRun, cluster: FleetCluster): Promise<void> {
  const { control, waves } = fleet;
  const { name, run: { firstRunId } = {} } = cluster;
  if (firstRunId === undefined) {
    waves.setRun(cluster, undefined);
    return waves.setStep(cluster, 'pending');
  }
  await retriedActivities(`abort ${name}`).abortClusterRun({ cluster: name, firstRunId });
  const isLeaving = () => !cluster.run || control.givenUp;
  while (!isLeaving()) await follow(fleet, cluster, isLeaving);
  if (cluster.run) control.warn(about(name, { reason: 'StillAborting', message: 'Its run has not ended yet.' }));
}

/** Temporal starts a child exactly once, whatever becomes of the worker, and refuses to while its ID is in use. */
async function start({ waves }: FleetRun, cluster: FleetCluster): Promise<void> {
  waves.setRun(cluster, {});
  waves.setStep(cluster, 'running');
  const run = await startChild(WORKFLOW_TYPE, {
    workflowId: workflowIdOf(cluster.name),
    args: [cluster.request],
    // The run outlives a fleet that is terminated, or that continues as new.
    parentClosePolicy: ParentClosePolicy.ABANDON,
    staticSummary: markdownText(`Upgrade ${cluster.name}`),
  }).then(
    ({ firstExecutionRunId }) => ({ firstRunId: firstExecutionRunId, runId: firstExecutionRunId }),
    (error: unknown) => {
      if (error instanceof WorkflowExecutionAlreadyStartedError) return { isForeign: true };
      throw error;
    },
  );
  // An operator may have skipped the cluster meanwhile.
  if (cluster.run) waves.setRun(cluster, run);
}

/** Waits for the next change in the cluster's run. */
async function follow(fleet: FleetRun, cluster: FleetCluster, isLeaving: () => boolean): Promise<void> {
  const { waves } = fleet;
  const { name, run, step, causes } = cluster;
  // Someone else's run is looked at once first, so that a later one is never taken for it.
  const known = run?.runId === undefined ? undefined : { step, causes: digest(causes) };
  const watch = () => retriedActivities(`follow ${name}`).watchClusterRun({ cluster: name, runId: run?.runId, known });
  const seen = await catching([Stopped], unless(isLeaving, watch));
  if (!seen || !run || cluster.run !== run) return;

  waves.setRun(cluster, seen.ended ? undefined : { ...run, runId: seen.runId });
  if (!seen.ended || isInTrouble(seen)) waves.setStep(cluster, seen.step, seen.causes);
  else if (run.isForeign) waves.setStep(cluster, 'pending');
  else settle(fleet, cluster, seen);
}

/** Anyone may send a run a second request, such as to take a canary back. Its success is then not the fleet's. */
function settle({ waves }: FleetRun, cluster: FleetCluster, { step, reached = {}, unasked = [] }: RunReading): void {
  if (includesTarget(reached, cluster.target)) return waves.setStep(cluster, step, unasked);
  const message = `Its run was given another target, and ended at ${describeTarget(reached)}.`;
  waves.setStep(cluster, 'failed', [{ reason: 'TargetChanged', message }]);
}
