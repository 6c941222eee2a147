import { createHash } from 'node:crypto';
import { WorkflowExecutionAlreadyStartedError } from '@temporalio/client';
import {
  FLEET_WORKFLOW_TYPE,
  type FleetInput,
  type FleetProgress,
  type FleetSignal,
  type FleetSignalInput,
  fleetIdOf,
} from '../api/fleet-upgrade.js';
import { markdownText } from '../api/markdown.js';
import type { Progress } from '../api/progress.js';
import type { BelayClient } from './belay-client.js';
import { FleetBusyError, NoSuchFleetError } from './fleet-errors.js';
import { RunHandle } from './run-handle.js';
import type { RunStatus } from './run-status.js';

/** A fleet's progress, with what Temporal knows of its run. */
export type FleetStatus = RunStatus<FleetProgress>;

const TERMINATED = {
  reason: 'Terminated',
  message: 'The fleet was terminated. Clusters that were in flight go on by themselves.',
  remedy: 'belay status --all',
};

/** The upgrade of one fleet. Where there is none, its methods throw `NoSuchFleetError`. */
export class FleetHandle extends RunHandle<FleetProgress> {
  constructor(
    client: BelayClient,
    readonly name: string,
    runId?: string,
  ) {
    super(client.temporal, fleetIdOf(name), runId);
  }

  /** Starts a fleet, or joins the one that was started from the same input. Safe to repeat. @throws FleetBusyError */
  static async start(client: BelayClient, input: FleetInput & { name: string }): Promise<FleetHandle> {
    const { name } = input;
    const { workflow } = client.temporal;
    const fingerprint = createHash('sha256').update(JSON.stringify(input)).digest('hex');
    try {
      const { firstExecutionRunId } = await workflow.start(FLEET_WORKFLOW_TYPE, {
        workflowId: fleetIdOf(name),
        taskQueue: client.taskQueue,
        args: [input],
        memo: { fingerprint },
        staticSummary: markdownText(`Upgrade the fleet ${name}`),
      });
      return new FleetHandle(client, name, firstExecutionRunId);
    } catch (error) {
      if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
      const { runId, memo } = await workflow.getHandle(fleetIdOf(name)).describe();
      if (memo?.fingerprint !== fingerprint) throw new FleetBusyError(name);
      return new FleetHandle(client, name, runId);
    }
  }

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
