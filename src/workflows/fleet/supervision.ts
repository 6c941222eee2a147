import { workflowInfo } from '@temporalio/workflow';
import type { CarriedFleet } from '../../api/carried.js';
import { type FleetInput, type FleetProgress, fleetIdOf, fleetOf } from '../../api/fleet-upgrade.js';
import type { RunOutcome } from '../../api/progress.js';
import { carriedState, continueAsNew, parseCarried } from '../runtime/carried.js';
import { shielded } from '../runtime/control.js';
import { failure, requireReadable } from '../runtime/failure.js';
import { Fatal, Parked, Stopped } from '../runtime/interruptions.js';
import { abortCluster } from './cluster.js';
import { publish, publishProgress } from './progress.js';
import { FleetRun } from './run.js';
import { listenToOperators } from './signals.js';

/** All that surrounds a fleet's runbook: signals, abort and continue-as-new. */
export function supervise(
  input: FleetInput | undefined,
  carried: CarriedFleet | undefined,
  runbook: (fleet: FleetRun) => Promise<RunOutcome>,
): Promise<FleetProgress> {
  return shielded(async (cancelled) => {
    const name = nameFromId(input);
    requireReadable(input);
    const fleet = new FleetRun(name, cancelled, carriedState(carried));
    listenToOperators(fleet);
    if (carried) await parseCarried((activities) => activities.readCarriedFleet(carried));
    void publishProgress(fleet);

    const { control, waves } = fleet;
    const conclude = (outcome: RunOutcome) => control.conclude(outcome, { accepted: false }, () => publish(fleet));
    try {
      return conclude(await runbook(fleet));
    } catch (error) {
      if (error instanceof Fatal) control.fail(error.findings);
      else if (!(error instanceof Parked || error instanceof Stopped)) throw error;
    }
    if (control.failing) return conclude('failed');
    if (!control.aborting) return continueAsNew(fleet.carried);
    await Promise.all(waves.inFlight.map((cluster) => abortCluster(fleet, cluster)));
    return conclude('aborted');
  });
}

function nameFromId(input: FleetInput | undefined): string {
  const { workflowId } = workflowInfo();
  const name = fleetOf(workflowId);
  if (name !== undefined) return name;
  const right = fleetIdOf(typeof input?.name === 'string' ? input.name : '<name>');
  throw failure('Refused', `The workflow ID must be ${right}, not ${workflowId}.`);
}
