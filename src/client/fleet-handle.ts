import { createHash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  ApplicationFailure,
  CancelledFailure,
  WorkflowContinuedAsNewError,
  WorkflowExecutionAlreadyStartedError,
  WorkflowFailedError,
  WorkflowNotFoundError,
} from '@temporalio/client';
import { PROGRESS_QUERY } from '../domain/contract.js';
import { type Finding, messageOf } from '../domain/finding.js';
import {
  FLEET_WORKFLOW_TYPE,
  type FleetInput,
  type FleetProgress,
  type FleetSignal,
  type FleetSignalInput,
  fleetIdOf,
} from '../domain/fleet.js';
import { markdownText } from '../domain/markdown.js';
import type { BelayClient } from './belay-client.js';
import { isOutage } from './connection.js';
import { FleetBusyError, NoSuchFleetError } from './fleet-errors.js';
import { type RunStatus, statusFromFailure, statusFromMemo } from './run-status.js';
import { hasPollers, noWorker } from './task-queue.js';
import type { FollowOptions } from './upgrade-handle.js';

/** A fleet's progress, with what Temporal knows of its run. */
export interface FleetStatus extends Omit<RunStatus, 'progress'> {
  progress: FleetProgress;
}

const CALL_TIMEOUT_MS = 15_000;
const QUERY_TIMEOUT_MS = 5000;
const OUTAGE = { reason: 'TemporalUnreachable', message: 'Temporal does not answer. Still trying.' };

/** The upgrade of one fleet: the given run and its continuations, or else the latest. */
export class FleetHandle {
  readonly workflowId: string;

  constructor(
    private readonly client: BelayClient,
    readonly name: string,
    private readonly runId?: string,
  ) {
    this.workflowId = fleetIdOf(name);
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

  /** @throws NoSuchFleetError when the fleet is not running. */
  signal(name: FleetSignal, input: FleetSignalInput = {}): Promise<void> {
    return this.#call('running', () => this.#workflow(undefined).signal(name, input));
  }

  /** Works on a finished fleet, and without a worker too. @throws NoSuchFleetError */
  status(): Promise<FleetStatus> {
    return this.#call('any', () => this.#look(this.runId));
  }

  /** Yields the status again and again, the final one last. It outlasts restarts of workers and of Temporal. */
  async *follow({ signal = new AbortController().signal, intervalMs = 250 }: FollowOptions = {}) {
    for (let last: FleetStatus | undefined; !last?.closedAt; await sleep(intervalMs)) {
      const known = last;
      const look = () => this.#call('any', () => this.#look(known?.runId ?? this.runId));
      last = await this.client.temporal.withAbortSignal(signal, look).catch((error: unknown) => {
        signal.throwIfAborted();
        if (!known || !isOutage(error)) throw error;
        return { ...known, stale: OUTAGE };
      });
      signal.throwIfAborted();
      yield last;
    }
  }

  async #look(runId: string | undefined): Promise<FleetStatus> {
    const known = statusFromMemo(await this.#workflow(runId).describe());
    if (!known.closedAt) return this.#query(known);
    try {
      return { ...known, progress: await this.#workflow(known.runId).result() };
    } catch (error) {
      if (error instanceof WorkflowContinuedAsNewError) return this.#look(error.newExecutionRunId);
      if (error instanceof WorkflowFailedError) return this.#failed(statusFromFailure(known, error.cause), error.cause);
      throw error;
    }
  }

  async #query(known: RunStatus): Promise<FleetStatus> {
    const { temporal } = this.client;
    const { runId, taskQueue } = known;
    if (!(await hasPollers(temporal, taskQueue))) return this.#bare(known, noWorker(taskQueue, 'no-pollers'));
    try {
      const query = () => this.#workflow(runId).query<FleetProgress>(PROGRESS_QUERY);
      return { ...known, progress: await temporal.withDeadline(Date.now() + QUERY_TIMEOUT_MS, query) };
    } catch (error) {
      if (!isOutage(error)) throw error;
      return this.#bare(known, noWorker(taskQueue, 'no-answer'));
    }
  }

  async #failed(known: RunStatus, cause: unknown): Promise<FleetStatus> {
    // Temporal keeps no result for a cancelled run, but a worker can still tell its last progress.
    if (cause instanceof CancelledFailure) return this.#query(known);
    const progress = cause instanceof ApplicationFailure ? cause.details?.find(isFleetProgress) : undefined;
    if (progress) return { ...known, progress };
    const status = this.#bare(known);
    const message = `The fleet was cut short (${messageOf(cause)}). Clusters that were in flight go on by themselves.`;
    status.progress.problems.push({ reason: 'Terminated', message, remedy: 'belay status --all' });
    return status;
  }

  /** A fleet's memo is the same as a cluster's: the state, the outcome and the target. */
  #bare({ progress: { state, outcome, target }, ...status }: RunStatus, stale?: Finding): FleetStatus {
    const unknown = { wave: 0, clusters: [], waitingOn: [], warnings: [], problems: [] };
    return { ...status, stale, progress: { fleet: this.name, state, outcome, target, ...unknown } };
  }

  #workflow(runId: string | undefined) {
    const { workflow } = this.client.temporal;
    return workflow.getHandle<() => Promise<FleetProgress>>(this.workflowId, runId, { followRuns: false });
  }

  #call<T>(wanted: 'any' | 'running', call: () => Promise<T>): Promise<T> {
    return this.client.temporal.withDeadline(Date.now() + CALL_TIMEOUT_MS, call).catch((error: unknown) => {
      throw error instanceof WorkflowNotFoundError ? new NoSuchFleetError(this.name, wanted) : error;
    });
  }
}

function isFleetProgress(value: unknown): value is FleetProgress {
  return typeof value === 'object' && value !== null && 'fleet' in value && 'clusters' in value;
}
