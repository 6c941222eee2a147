import { CancellationScope, defineQuery, setHandler } from '@temporalio/workflow';
import { PROGRESS_QUERY } from '../../api/cluster-upgrade.js';
import { about, type FleetProgress, type FleetSignal, isInTrouble, isSettled } from '../../api/fleet-upgrade.js';
import { fieldsOf, listenTo, type SignalTable } from '../signals.js';
import { progressOf } from './progress.js';
import type { ClusterState, Rollout } from './rollout.js';

/** Acts on a signal, or returns why it cannot. */
type Handler = (rollout: Rollout, fields: ReturnType<typeof fieldsOf>) => string | undefined;

export function listen(rollout: Rollout): void {
  const on =
    (signal: FleetSignal, handle: Handler) =>
    (input: unknown): void => {
      const { state } = rollout;
      const lead = `${signal} was ignored`;
      // Only the latest of each signal has a warning, so that its sender can tell what became of it.
      state.warnings = state.warnings.filter(({ message }) => !message.startsWith(lead));
      const why = handle(rollout, fieldsOf(input));
      if (why) rollout.warn({ reason: 'SignalIgnored', message: `${lead}: ${why}.` });
    };
  const signals: SignalTable<FleetSignal> = {
    approve: ['Start the wave that is waiting for approval.', on('approve', approve)],
    pause: ['Start no more clusters. Those in flight go on.', on('pause', pause)],
    resume: ['Go on after a pause.', on('resume', resume)],
    abort: ['Abort the clusters in flight, and end. Send it again to stop waiting for them.', on('abort', abort)],
    retry: ['Run a failed or aborted cluster again. Takes {"cluster": NAME}.', on('retry', retry)],
    skip: ['Go on without the clusters in trouble, or end a soak. Takes {"cluster": NAME}.', on('skip', skip)],
  };
  listenTo(signals, (message) => rollout.warn({ reason: 'SignalIgnored', message }));
  setHandler(defineQuery<FleetProgress>(PROGRESS_QUERY), () => progressOf(rollout), {
    description: 'Where the fleet stands.',
  });

  CancellationScope.current().cancelRequested.catch(() => {
    rollout.abort = { reason: rollout.abort?.reason ?? 'The workflow was cancelled.', cancelled: true };
  });
}

const approve: Handler = (rollout) => {
  if (!rollout.wave || rollout.state.phase !== 'approval') return 'no wave is waiting for approval';
  rollout.enter('clusters');
  return undefined;
};

const pause: Handler = ({ state }, { reason }) => {
  if (state.pauseReason !== undefined) return 'the fleet is already paused';
  state.pauseReason = reason ?? 'An operator paused the fleet.';
  return undefined;
};

const resume: Handler = ({ state }) => {
  if (state.pauseReason === undefined) return 'the fleet is not paused';
  state.pauseReason = undefined;
  return undefined;
};

const abort: Handler = (rollout, { reason }) => {
  if (rollout.abort) rollout.givenUp = true;
  else rollout.abort = { reason: reason ?? 'An operator aborted the fleet.', cancelled: false };
  return undefined;
};

const retry: Handler = (rollout, { cluster }) => {
  const ended = addressed(rollout, cluster).filter((one) => isInTrouble(one) && !one.run);
  if (ended.length === 0) return "it is for a failed or aborted cluster. Answer a block with the cluster's own retry";
  for (const one of ended) rollout.setStep(one, 'pending');
  return undefined;
};

const skip: Handler = (rollout, { cluster, reason, ...strays }) => {
  if (rollout.abort) return 'the fleet is aborting';
  // A slip such as {"node": …} must not pass for a skip of everything in trouble.
  if (cluster === undefined && Object.keys(strays).length > 0) return 'it takes {"cluster": NAME}';
  if (cluster === undefined && rollout.state.phase === 'soak') {
    rollout.enter('done');
    return undefined;
  }
  const clusters = addressed(rollout, cluster);
  if (clusters.length === 0) {
    return cluster === undefined ? 'no cluster is in trouble' : `the fleet has no unfinished cluster ${cluster}`;
  }
  for (const one of clusters) {
    const message = `Skipped${reason ? ` (${reason})` : ''}.${one.run ? ' Its run is left as it is.' : ''}`;
    rollout.warn(about(one.name, { reason: 'Skipped', message }));
    rollout.setStep(one, 'skipped');
    one.run = undefined;
  }
  return undefined;
};

/** The clusters that an answer applies to. One that names none is for those in trouble. */
function addressed({ state }: Rollout, name: string | undefined): ClusterState[] {
  return state.clusters.filter((one) => (name === undefined ? isInTrouble(one) : one.name === name && !isSettled(one)));
}
