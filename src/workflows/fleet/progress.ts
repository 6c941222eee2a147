import { condition, setCurrentDetails, upsertMemo, workflowInfo } from '@temporalio/workflow';
import { PROGRESS_QUERY, workflowIdOf } from '../../api/cluster-upgrade.js';
import { command, signalCommand } from '../../api/command.js';
import { type Finding, show } from '../../api/finding.js';
import { about, type FleetProgress, fleetIdOf, isInTrouble, sharedTarget } from '../../api/fleet-upgrade.js';
import type { RunMemo, RunState } from '../../api/progress.js';
import { renderFleetDetails } from './details.js';
import type { ClusterState, Rollout } from './rollout.js';

type Waits = FleetProgress['waitingOn'];

export function progressOf(rollout: Rollout): FleetProgress {
  const { name, wave, waves, pauseReason, clusters, warnings, problems } = rollout.state;
  const { outcome, members } = rollout;
  const waitingOn = outcome ? [] : [...waveWaits(rollout), ...members.flatMap((one) => clusterWaits(name, one))];
  return {
    fleet: name,
    state: stateOf(rollout, waitingOn),
    outcome,
    target: sharedTarget(clusters),
    wave: Math.min(wave, waves.length),
    pauseReason: outcome ? undefined : pauseReason,
    clusters: clusters.map(({ name, wave, target, step }) => ({ name, wave, target, step })),
    waitingOn: waitingOn.map(show),
    warnings: warnings.map(show),
    problems: problems.map(show),
  };
}

/** Keeps the Web UI and the memo in step with the fleet, within the task that changed it. */
export async function publishProgress(rollout: Rollout): Promise<void> {
  for (;;) {
    const published = JSON.stringify(publish(rollout));
    await condition(() => JSON.stringify(progressOf(rollout)) !== published);
  }
}

export function publish(rollout: Rollout): FleetProgress {
  const progress = progressOf(rollout);
  setCurrentDetails(renderFleetDetails(progress));
  const { memo = {} } = workflowInfo();
  const wanted = { state: progress.state, outcome: progress.outcome, ...progress.target } satisfies RunMemo;
  if (Object.entries(wanted).some(([key, value]) => (memo[key] ?? null) !== value)) upsertMemo(wanted);
  return progress;
}

function stateOf({ outcome, abort, state, members, inFlight }: Rollout, waitingOn: Waits): RunState {
  if (outcome) return 'finished';
  if (abort) return 'aborting';
  if (state.wave === 0) return 'planning';
  if (members.some(isInTrouble)) return 'blocked';
  const own = inFlight.filter(({ run }) => !run?.isForeign);
  if (own.some(({ step }) => step === 'running')) return 'running';
  if (own.length === 0 && state.pauseReason !== undefined) return 'paused';
  return waitingOn.length > 0 ? 'waiting' : 'running';
}

function waveWaits({ state, wave, members }: Rollout): Waits {
  const since = new Date(state.since).toISOString();
  const fleetId = fleetIdOf(state.name);
  if (wave && state.phase === 'approval') {
    const message = `Wave ${state.wave} needs approval: ${members.map(({ name }) => name).join(', ')}.`;
    return [{ reason: 'Approval', message, since, commands: [signalCommand('Start the wave', fleetId, 'approve')] }];
  }
  if (wave?.soak && state.phase === 'soak') {
    const message = `Wave ${state.wave} soaks until ${new Date(state.since + wave.soak).toISOString()}.`;
    return [{ reason: 'Soaking', message, since, commands: [signalCommand('End the soak', fleetId, 'skip')] }];
  }
  return [];
}

function clusterWaits(fleet: string, cluster: ClusterState): Waits {
  const { name, run } = cluster;
  const fallback = run
    ? command('See its run', 'temporal', 'workflow', 'query', '-w', workflowIdOf(name), '--name', PROGRESS_QUERY)
    : signalCommand('Try again', fleetIdOf(fleet), 'retry', { cluster: name });
  return findingsOf(cluster).map((finding) => ({
    ...about(name, finding),
    since: new Date(cluster.since).toISOString(),
    commands: finding.commands ?? [fallback],
    ...(isInTrouble(cluster) && { blocked: true }),
  }));
}

function findingsOf({ step, run, causes }: ClusterState): Finding[] {
  if (run?.isForeign) {
    const message = `A run that this fleet did not start is ${step}. The fleet's own comes after it.`;
    return [{ reason: 'OtherRun', message }, ...causes];
  }
  if (causes.length > 0 || !run || step === 'running') return causes;
  return [{ reason: 'ClusterHeld', message: `Its run is ${step}.` }];
}
