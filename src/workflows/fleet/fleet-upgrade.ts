import { condition } from '@temporalio/workflow';
import type { CarriedFleet } from '../../api/carried.js';
import { type FleetInput, type FleetProgress, isSettled, outcomeOfFleet, type Wave } from '../../api/fleet-upgrade.js';
import type { RunOutcome } from '../../api/progress.js';
import { upgradeCluster } from './cluster.js';
import { planFleet } from './planning.js';
import type { FleetRun } from './run.js';
import { supervise } from './supervision.js';

/** Upgrades clusters wave by wave, each through its own workflow. `carried` is for continue-as-new alone. */
export function fleetUpgrade(input?: FleetInput, carried?: CarriedFleet): Promise<FleetProgress> {
  return supervise(input, carried, async (fleet): Promise<RunOutcome> => {
    const { waves } = fleet;
    if (!waves.isPlanned) await planFleet(fleet, input);
    for (; waves.current; waves.beginNext()) await rollWave(fleet, waves.current);
    return outcomeOfFleet(waves.clusters);
  });
}

/** approval → clusters → soak. Each part is passed over if it was seen through before the workflow continued as new. */
async function rollWave(fleet: FleetRun, { soak }: Wave): Promise<void> {
  const { waves } = fleet;
  await condition(() => waves.phase !== 'approval' || waves.members.every(isSettled) || fleet.windingDown);
  fleet.checkpoint();

  if (waves.phase === 'clusters') {
    await Promise.all(waves.members.map((cluster) => upgradeCluster(fleet, cluster)));
    fleet.checkpoint();
    waves.enter('soak');
  }

  const left = waves.since + soak - Date.now();
  if (waves.phase === 'soak' && left > 0) {
    await condition(() => waves.phase === 'done' || fleet.windingDown, left, {
      summary: `soak after wave ${waves.number}`,
    });
    fleet.checkpoint();
  }
}
