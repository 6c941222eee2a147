import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import {
  type Client,
  WorkflowContinuedAsNewError,
  WorkflowFailedError,
  WorkflowNotFoundError,
} from '@temporalio/client';
import { PROGRESS_QUERY, type SignalInput, type SignalName, workflowIdOf } from '../domain/contract.js';
import type { Progress } from '../domain/progress.js';
import { abortable } from './abortable.js';
import { isOutage } from './connection.js';
import { NoSuchRunError } from './errors.js';
import { type RunStatus, statusFromFailure, statusFromMemo } from './run-status.js';
import { hasPollers, noWorker } from './task-queue.js';

export type OperatorSignal = Exclude<SignalName, 'request'>;

export interface FollowOptions {
  /** Ends the following, by throwing its reason. The run goes on. */
  signal?: AbortSignal;
  /** The pause between two looks. It grows to two seconds while nothing changes. Default: 250. */
  intervalMs?: number;
}

type Workflow = () => Promise<Progress>;

const CALL_TIMEOUT_MS = 15_000;
const QUERY_TIMEOUT_MS = 5000;
const LONGEST_PAUSE_MS = 2000;

/** The upgrade of one cluster: the given run and its continuations, or else the latest. */
export class UpgradeHandle {
  readonly workflowId: string;

  constructor(
    private readonly client: Client,
    readonly cluster: string,
    private readonly runId?: string,
  ) {
    this.workflowId = workflowIdOf(cluster);
  }

  /** Starts no more nodes. Those past their point of no return are seen through. */
  pause(input?: Pick<SignalInput, 'reason'>): Promise<void> {
    return this.signal('pause', input);
  }

  resume(input?: Pick<SignalInput, 'reason'>): Promise<void> {
    return this.signal('resume', input);
  }

  /** Waits for the nodes in flight, cleans up and ends the run. A second call ends the wait. */
  abort(input?: Pick<SignalInput, 'reason'>): Promise<void> {
    return this.signal('abort', input);
  }

  /** Ignores maintenance windows, for the present target only. */
  runNow(input?: Pick<SignalInput, 'reason'>): Promise<void> {
    return this.signal('run-now', input);
  }

  /** Tries again whatever is blocked at this moment, or only the given node. */
  retry(input?: SignalInput): Promise<void> {
    return this.signal('retry', input);
  }

  /** Leaves out whatever is blocked or waiting at this moment, or only the given node. */
  skip(input?: SignalInput): Promise<void> {
    return this.signal('skip', input);
  }

  /** @throws NoSuchRunError when no upgrade of the cluster is running. */
  async signal(name: OperatorSignal, input: SignalInput = {}): Promise<void> {
    const workflow = this.client.workflow.getHandle(this.workflowId);
    await this.#call('running', () => workflow.signal(name, input));
  }

  /** Works on a finished run, and without a worker too. @throws NoSuchRunError */
  status(): Promise<RunStatus> {
    return this.#look(this.runId);
  }

  /** Yields the status again and again, the final one last. It outlasts restarts of workers and of Temporal. */
  async *follow({ signal, intervalMs = 250 }: FollowOptions = {}): AsyncGenerator<RunStatus, void> {
    let last: RunStatus | undefined;
    let changedAt = Date.now();
    for (;;) {
      const before = last?.progress;
      const look = () => this.#look(last?.runId ?? this.runId, last !== undefined && !last.stale);
      try {
        last = await abortable(this.client, signal, look);
      } catch (error) {
        signal?.throwIfAborted();
        if (!last || !isOutage(error)) throw error;
        last = {
          ...last,
          stale: { reason: 'TemporalUnreachable', message: 'Temporal does not answer. Still trying.' },
        };
      }
      signal?.throwIfAborted();
      yield last;
      if (last.closedAt) return;
      if (!isDeepStrictEqual(before, last.progress)) changedAt = Date.now();
      const pause = Math.max(intervalMs, Math.min((Date.now() - changedAt) / 20, LONGEST_PAUSE_MS));
      await sleep(pause, undefined, { signal }).catch(() => signal?.throwIfAborted());
    }
  }

  /** The final status, however the run ended: look at `failure` and `progress.outcome`. */
  async result(options?: FollowOptions): Promise<RunStatus> {
    for await (const status of this.follow(options)) if (status.closedAt) return status;
    throw new Error('Following ended before the run did.');
  }

  async #look(runId: string | undefined, isWorkerKnown = false): Promise<RunStatus> {
    const described = await this.#call('any', () => this.#workflow(runId).describe());
    const known = statusFromMemo(described);
    if (described.status.name !== 'RUNNING') return this.#ending(known);

    const { taskQueue } = known;
    if (!isWorkerKnown && !(await this.#call('any', () => hasPollers(this.client, taskQueue)))) {
      return { ...known, stale: noWorker(taskQueue, 'no-pollers') };
    }
    try {
      const query = () => this.#workflow(known.runId).query<Progress>(PROGRESS_QUERY);
      return { ...known, progress: await this.client.withDeadline(Date.now() + QUERY_TIMEOUT_MS, query) };
    } catch (error) {
      if (!isOutage(error)) throw error;
      return { ...known, stale: noWorker(taskQueue, 'no-answer') };
    }
  }

  async #ending(known: RunStatus): Promise<RunStatus> {
    try {
      return { ...known, progress: await this.#call('any', () => this.#workflow(known.runId).result()) };
    } catch (error) {
      if (error instanceof WorkflowContinuedAsNewError) return this.#look(error.newExecutionRunId);
      if (error instanceof WorkflowFailedError) return statusFromFailure(known, error.cause);
      throw error;
    }
  }

  #workflow(runId: string | undefined) {
    return this.client.workflow.getHandle<Workflow>(this.workflowId, runId, { followRuns: false });
  }

  async #call<T>(wanted: 'any' | 'running', call: () => Promise<T>): Promise<T> {
    try {
      return await this.client.withDeadline(Date.now() + CALL_TIMEOUT_MS, call);
    } catch (error) {
      throw error instanceof WorkflowNotFoundError ? new NoSuchRunError(this.cluster, wanted) : error;
    }
  }
}
