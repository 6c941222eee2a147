import { CancellationScope, condition } from '@temporalio/workflow';
import { unfold } from '../api/packed-stage.js';
import type { Progress, RunOutcome } from '../api/progress.js';
import type { RequestInput } from '../api/request.js';
import { adopt } from './adoption.js';
import { type Carried, carriedState, continueRun } from './continuation.js';
import { cleanUp, conclude, endingOf, enforceAbort } from './ending.js';
import { isHealthGated, passHealthChecks, watchWindows } from './gates.js';
import { Parked, unless } from './interruptions.js';
import { rollKubernetes } from './kubernetes-hop.js';
import { listen } from './messages.js';
import { beginStage, finishStage, observeAndPlan, outcomeOf, takeLock } from './planning.js';
import {
  announceBlocks,
  announceEnd,
  deliverNotifications,
  findSearchAttribute,
  publishProgress,
  sentNotifications,
} from './reporting.js';
import { firstRequest, judgeRequests } from './requests.js';
import { Run } from './run.js';
import { holdSilences } from './silences.js';
import { newState } from './state.js';
import { rollTalos } from './talos-stage.js';

/** These run beside the upgrade, for as long as the workflow does. */
const COMPANIONS = [
  judgeRequests,
  watchWindows,
  enforceAbort,
  holdSilences,
  findSearchAttribute,
  publishProgress,
  announceBlocks,
  deliverNotifications,
];

/** Upgrades one cluster: Talos node by node, then Kubernetes. `carried` is for continue-as-new alone. */
export async function clusterUpgrade(input?: RequestInput, carried?: Carried): Promise<Progress> {
  const run = new Run(carriedState(carried) ?? newState(input));
  listen(run, input);

  // A cancel request acts as abort, which knows what may be stopped and what must be seen through.
  return CancellationScope.nonCancellable(async () => {
    for (const companion of COMPANIONS) void companion(run);

    for (;;) {
      const ending = await unless(
        () => run.givenUp,
        () => upgrade(run),
      ).catch((error: unknown) => endingOf(run, error));
      if (ending === 'history-full') return continueRun(run);

      const served = run.state.generation;
      await cleanUp(run);
      await announceEnd(run, ending);
      // A request that came while the run was closing is still served.
      await condition(() => run.aborting || !run.hasPendingRequests);
      if (run.state.generation === served) return conclude(run, ending);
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
      return await converge(run);
    } catch (error) {
      // Work is parked so that the run can plan again, or continue as new.
      if (!(error instanceof Parked)) throw error;
      if (run.historyFull) await sentNotifications(run);
      if (run.historyFull && !run.aborting) return 'history-full';
    }
  }
}

/** Does the next thing that the cluster needs, until a fresh reading shows that it needs nothing. */
async function converge(run: Run): Promise<RunOutcome> {
  for (;;) {
    const { stage } = run.state;
    if (stage) {
      await (stage.kind === 'talos' ? rollTalos(run, stage) : rollKubernetes(run, stage));
      finishStage(run, stage);
    }

    const plan = await observeAndPlan(run);
    if (plan.adopt.length > 0) await adopt(run, plan.adopt);
    else if (plan.next) beginStage(run, unfold(plan.next));
    else if (run.state.healthDue && isHealthGated(run)) await passHealthChecks(run);
    else return outcomeOf(run, plan);
  }
}
