import type { Client } from '@temporalio/client';
import { command } from '../api/command.js';
import { show } from '../api/finding.js';
import { type FleetProgress, type FleetSignal, type FleetSignalInput, fleetIdOf } from '../api/fleet-upgrade.js';
import type { Progress } from '../api/progress.js';
import type { BelayClient, NamedFleetInput } from './belay-client.js';
import { NoSuchFleetError } from './errors.js';
import { RunHandle } from './run-handle.js';
import type { RunStatus } from './run-status.js';

/** A fleet's progress, with what Temporal knows of its run. */
export type FleetStatus = RunStatus<FleetProgress>;

const TERMINATED = show({
  reason: 'Terminated',
  message: 'The fleet was terminated. Clusters that were in flight go on by themselves.',
  commands: [command('See the clusters', 'belay', 'status', '--all')],
});

/** The upgrade of one fleet. Where there is none, its methods throw `NoSuchFleetError`. */
export class FleetHandle extends RunHandle<FleetProgress> {
  constructor(
    client: Client,
    readonly name: string,
    runId?: string,
  ) {
    super(client, fleetIdOf(name), runId);
  }

  /** The same as `client.startFleet(input)`. The manual of 0.1.0 gives this form, so programs rely on it. */
  static start(client: BelayClient, input: NamedFleetInput): Promise<FleetHandle> {
    return client.startFleet(input);
  }

  /** Returns once Temporal has the signal. One that had no effect shows in `progress.warnings`. */
  signal(name: FleetSignal, input: FleetSignalInput = {}): Promise<void> {
    return this.send(name, input);
  }

  protected isProgress(value: unknown): value is FleetProgress {
    return typeof value === 'object' && value !== null && 'fleet' in value && 'clusters' in value;
  }

  /** A fleet's memo is the same as a cluster's: the state, the outcome and the target. */
  protected outline({ state, outcome, target, ...known }: Progress): FleetProgress {
    const problems = known.problems.map((problem) => (problem.reason === TERMINATED.reason ? TERMINATED : problem));
    return { fleet: this.name, state, outcome, target, wave: 0, clusters: [], waitingOn: [], warnings: [], problems };
  }

  protected notFound(wanted: 'any' | 'running'): Error {
    return new NoSuchFleetError(this.name, wanted);
  }
}
