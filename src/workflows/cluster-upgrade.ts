import { CancellationScope, condition, continueAsNew } from '@temporalio/workflow';
import type { Progress, RunOutcome } from '../domain/progress.js';
import type { RequestInput } from '../domain/request.js';
import { adopt } from './adoption.js';
import { cleanUp, conclude, endingOf } from './ending.js';
import { enforceAbort, passHealthChecks, watchWindows } from './gates.js';
import { Parked, unless } from './interruptions.js';
import { rollKubernetes } from './kubernetes-hop.js';
import { listen } from './messages.js';
import { beginStage, finishStage, observeAndPlan, takeLock } from './planning.js';
import { announceEnd, deliverNotifications, publishProgress } from './reporting.js';
import { firstRequest, judgeRequests } from './requests.js';
import { Run } from './run.js';
import { holdSilences } from './silences.js';
import { newState, type RunState } from './state.js';
import { rollTalos } from './talos-stage.js';

/** Upgrades one cluster: Talos node by node, then Kubernetes. `carried` is for continue-as-new alone. */
export async function clusterUpgrade(input?: RequestInput, carried?: RunState): Promise<Progress> {
  const run = new Run(carried ?? newState(input));
  listen(run, carried ? undefined : input);

  // A cancel request acts as abort, which knows what may be stopped and what must be seen through.
  return CancellationScope.nonCancellable(async () => {
    const companions = [judgeRequests, watchWindows, enforceAbort, holdSilences, publishProgress, deliverNotifications];
    for (const companion of companions) void companion(run);

    for (;;) {
      const ending = await unless(
        () => run.givenUp,
        () => upgrade(run),
      ).catch((error: unknown) => endingOf(run, error));
      if (ending === 'history-full') return continueAsNew<typeof clusterUpgrade>(undefined, run.state);

      await cleanUp(run);
      await announceEnd(run, ending);
      // A request that came while the run was closing is still served.
      await condition(() => run.aborting || !run.hasPendingRequests);
      if (run.aborting || !run.state.stale) return conclude(run, ending);
    }
  });
}

async function upgrade(run: Run): Promise<RunOutcome | 'history-full'> {
  const request = await firstRequest(run);
  if (request.dryRun) return 'planned';

  for (;;) {
    try {
      if (run.state.stale) run.dropPlan();
      await takeLock(run);
      const outcome = await advance(run);
      if (outcome) return outcome;
    } catch (error) {
      if (!(error instanceof Parked)) throw error;
      await condition(() => run.state.outbox.length === 0);
      if (run.historyFull && !run.aborting) return 'history-full';
    }
  }
}

/** Does the next thing that the cluster needs. Returns an outcome once a fresh reading shows that it needs nothing. */
async function advance(run: Run): Promise<RunOutcome | undefined> {
  if (!run.state.stage) {
    const plan = await observeAndPlan(run);
    if (plan.adopt.length > 0) await adopt(run, plan.adopt);
    else if (plan.next) await beginStage(run, plan.next);
    else if (run.state.healthDue) await passHealthChecks(run);
    else return plan.partial || run.state.incomplete ? 'partial' : run.state.changed ? 'upgraded' : 'up-to-date';
    return undefined;
  }

  const { stage } = run.state;
  await (stage.kind === 'talos' ? rollTalos(run, stage) : rollKubernetes(run, stage));
  finishStage(run, stage);
  return undefined;
}
