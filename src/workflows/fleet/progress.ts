import { PROGRESS_QUERY, workflowIdOf } from '../../api/cluster-upgrade.js';
import { command, signalCommand } from '../../api/command.js';
import { type Finding, show } from '../../api/finding.js';
import { about, type FleetProgress, fleetIdOf, isInTrouble, sharedTarget } from '../../api/fleet-upgrade.js';
import type { RunState } from '../../api/progress.js';
import { keepPublishing, showInTemporal, shownWait } from '../runtime/publishing.js';
import { renderFleetDetails } from './details.js';
import type { FleetRun } from './run.js';
import type { FleetCluster } from './waves.js';

type Waits = FleetProgress['waitingOn'];

export function progressOf(fleet: FleetRun): FleetProgress {
  const { name, control, waves } = fleet;
  const { outcome } = control;
  const waitingOn = outcome ? [] : [...waveWaits(fleet), ...waves.members.flatMap((one) => clusterWaits(name, one))];
  return {
    fleet: name,
    state: stateOf(fleet, waitingOn),
    outcome,
    target: sharedTarget(waves.clusters),
    wave: waves.number,
    pauseReason: outcome ? undefined : control.pauseReason,
    clusters: waves.clusters.map(({ name, wave, target, step, fellShort }) => ({
      name,
      wave,
      target,
      step,
      fellShort,
    })),
    waitingOn,
    warnings: control.warnings.map(show),
    problems: control.problems.map(show),
  };
}

/** Keeps the Web UI and the memo in step with the fleet, within the task that changed it. */
export function publishProgress(fleet: FleetRun): Promise<never> {
  return keepPublishing(
    () => publish(fleet),
    () => JSON.stringify(progressOf(fleet)),
  );
}

export function publish(fleet: FleetRun): FleetProgress {
  const progress = progressOf(fleet);
  showInTemporal(progress, renderFleetDetails(progress));
  return progress;
}

function stateOf({ control, waves }: FleetRun, waitingOn: Waits): RunState {
  if (control.outcome) return 'finished';
  if (control.aborting) return 'aborting';
  if (!waves.isPlanned) return 'planning';
  if (waves.members.some(isInTrouble)) return 'blocked';
  const own = waves.inFlight.filter(({ run }) => !run?.isForeign);
  if (own.some(({ step }) => step === 'running')) return 'running';
  if (own.length === 0 && control.paused) return 'paused';
  return waitingOn.length > 0 ? 'waiting' : 'running';
}

function waveWaits({ name, waves }: FleetRun): Waits {
  const { current, number, phase, since, members } = waves;
  if (current && phase === 'approval') {
    const message = `Wave ${number} needs approval: ${members.map((member) => member.name).join(', ')}.`;
    const approve = signalCommand('Start the wave', fleetIdOf(name), 'approve');
    return [shownWait({ reason: 'Approval', message }, { since }, approve)];
  }
  if (current?.soak && phase === 'soak') {
    const message = `Wave ${number} soaks until ${new Date(since + current.soak).toISOString()}.`;
    return [
      shownWait({ reason: 'Soaking', message }, { since }, signalCommand('End the soak', fleetIdOf(name), 'skip')),
    ];
  }
  return [];
}

function clusterWaits(fleet: string, cluster: FleetCluster): Waits {
  const { name, run, since } = cluster;
  const fallback = run
    ? command('See its run', 'temporal', 'workflow', 'query', '-w', workflowIdOf(name), '--name', PROGRESS_QUERY)
    : signalCommand('Run it again', fleetIdOf(fleet), 'retry', { cluster: name });
  const blocked = isInTrouble(cluster);
  return findingsOf(cluster).map((finding) => shownWait(about(name, finding), { since, blocked }, fallback));
}

function findingsOf({ step, run, causes }: FleetCluster): Finding[] {
  if (run?.isForeign) {
    const message = `A run that this fleet did not start is ${step}. The fleet's own comes after it.`;
    return [{ reason: 'OtherRun', message }, ...causes];
  }
  if (causes.length > 0 || !run || step === 'running') return causes;
  return [{ reason: 'ClusterHeld', message: `Its run is ${step}.` }];
}
