import {
  CancellationScope,
  CancelledFailure,
  condition,
  makeContinueAsNewFunc,
  workflowInfo,
} from '@temporalio/workflow';
import { type FleetInput, type FleetProgress, isSettled, outcomeOfFleet, type Wave } from '../../api/fleet-upgrade.js';
import type { RunOutcome } from '../../api/progress.js';
import { failure } from '../failure.js';
import { Fatal, Parked, Stopped, unless } from '../interruptions.js';
import { abortCluster, upgradeCluster } from './cluster.js';
import { listen } from './messages.js';
import { planFleet } from './planning.js';
import { publish, publishProgress } from './progress.js';
import { type FleetState, newFleetState, Rollout } from './rollout.js';

/** A failure's message quotes this many problems. The progress in its details has them all. */
const MOST_QUOTED = 50;

/** Upgrades clusters wave by wave, each through its own workflow. `carried` is for continue-as-new alone. */
export async function fleetUpgrade(input?: FleetInput, carried?: FleetState): Promise<FleetProgress> {
  const rollout = new Rollout(carried ?? newFleetState(input));
  listen(rollout);

  // A cancel request acts as abort, which has clusters to wait for.
  return CancellationScope.nonCancellable(async () => {
    void publishProgress(rollout);
    try {
      if (!carried)
        await unless(
          () => rollout.abort !== undefined,
          () => planFleet(rollout, input),
        );
      while (rollout.wave) {
        await rollWave(rollout, rollout.wave);
        rollout.beginNextWave();
      }
      return conclude(rollout, outcomeOfFleet(rollout.state.clusters));
    } catch (error) {
      if (error instanceof Fatal) {
        rollout.state.problems = error.findings;
        return conclude(rollout, 'failed');
      }
      if (!(error instanceof Parked || error instanceof Stopped)) throw error;
    }

    const { memo } = workflowInfo();
    if (!rollout.abort) return makeContinueAsNewFunc<typeof fleetUpgrade>({ memo })(undefined, rollout.state);
    await Promise.all(rollout.inFlight.map((cluster) => abortCluster(rollout, cluster)));
    return conclude(rollout, 'aborted');
  });
}

/** Each part is passed over if an earlier run of the workflow has seen it through. */
async function rollWave(rollout: Rollout, { soak }: Wave): Promise<void> {
  const { state, members } = rollout;
  await condition(() => state.phase !== 'approval' || members.every(isSettled) || rollout.windingDown);
  rollout.checkpoint();

  if (state.phase === 'clusters') {
    await Promise.all(members.map((cluster) => upgradeCluster(rollout, cluster)));
    rollout.checkpoint();
    rollout.enter('soak');
  }

  const left = state.since + soak - Date.now();
  if (state.phase === 'soak' && left > 0) {
    const summary = `soak after wave ${state.wave}`;
    await condition(() => state.phase === 'done' || rollout.windingDown, left, { summary });
    rollout.checkpoint();
  }
}

/** The final progress. An aborted or refused fleet throws it, so that Temporal never shows one as Completed. */
function conclude(rollout: Rollout, outcome: RunOutcome): FleetProgress {
  rollout.outcome = outcome;
  const progress = publish(rollout);
  const problems = progress.problems.slice(0, MOST_QUOTED).map(({ message }) => message);
  if (outcome === 'failed') throw failure('Refused', problems.join('\n'), progress);
  if (outcome !== 'aborted' || !rollout.abort) return progress;
  const { reason, cancelled } = rollout.abort;
  throw cancelled ? new CancelledFailure(reason) : failure('Aborted', reason, progress);
}
