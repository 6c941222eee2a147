import { setTimeout as sleep } from 'node:timers/promises';
import { ApplicationFailure, CancelledFailure, Context } from '@temporalio/activity';
import { ActivityCancelledError } from '@temporalio/client';
import type { Activity } from '../api/activities.js';
import { Trouble } from '../api/finding.js';
import { blocked, blockedUntilFixed, digest, type Outcome, type PollOptions, waiting } from '../api/outcome.js';
import type { Reason } from '../api/reasons.js';
import { isConflict } from '../kubernetes/errors.js';
import type { Cluster, Clusters } from '../operations/clusters.js';

/** What one look at the cluster is given. */
export interface ActivityContext<Memory = never> {
  cluster: Cluster;
  call: PollOptions;
  /** Aborted when the workflow cancels, or the worker shuts down. Check it before each call that changes something. */
  signal: AbortSignal;
  /** Whether nothing can have been done yet for this step, by this attempt or an earlier one. */
  isFirstLook: boolean;
  /** Lasts from one look to the next while this attempt lives, and no longer: never trust it for safety. */
  memory: Partial<Memory>;
}

/** For code that several activities share, whatever each of them remembers. */
export type StepContext = Omit<ActivityContext, 'memory'>;

const HEARTBEAT_MS = 250;
const LOOKS_PAST_CONFLICTS = 5;
/** Each look reads the worker's credentials and settings, so whoever changes them, often a controller, need not say so. */
const MENDED_ON_THE_WORKER = new Set<Reason>([
  'TalosconfigUnreadable',
  'UnknownCluster',
  'OmniContext',
  'NoEndpoints',
  'CredentialsExpired',
  'InsufficientRole',
  'BadKubeconfig',
  'BadProxy',
  'WrongCluster',
  'NotTrusted',
]);

/**
 * Makes an activity of a function that looks once, and acts if that is due. The activity repeats the look until the
 * wait is over, its causes change or its time is up. A thrown `Trouble` becomes the outcome that its severity asks for.
 */
export function defineActivity<T, Input = void, Memory = never>(
  clusters: Clusters,
  look: (context: ActivityContext<Memory>, input: Input) => Promise<Outcome<T>>,
): Activity<Input, T> {
  return (call, input) =>
    heartbeating(async (signal) => {
      const began = Date.now();
      const memory: Partial<Memory> = {};
      let isFirstLook = Context.current().info.attempt === 1 && call.known === undefined;
      for (; ; isFirstLook = false) {
        const outcome = await outcomeOf(signal, async () => {
          const cluster = await clusters.open(call.cluster, call.clusterId);
          return pastConflicts(() => look({ cluster, call, signal, isFirstLook, memory }, input));
        });
        const waited = Date.now() - began;
        if (outcome.kind !== 'waiting' || waited >= call.pollMs) return outcome;
        if (waited >= call.quietMs && digest(outcome.findings) !== call.known) return outcome;
        // Looking in proportion to the time waited keeps both the delay and the number of calls small.
        await sleep(Math.min(Math.max(waited / 50, 100), 2_000), undefined, { signal });
      }
    });
}

/** Heartbeats while `work` runs, which is how Temporal notices a dead worker and how cancellation arrives. */
export async function heartbeating<T>(work: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const context = Context.current();
  const timer = setInterval(() => context.heartbeat(noteOf(context)), HEARTBEAT_MS);
  try {
    return await work(context.cancellationSignal);
  } catch (error) {
    const reason: unknown = context.cancellationSignal.reason;
    throw reason instanceof CancelledFailure ? reason : error;
  } finally {
    clearInterval(timer);
  }
}

/**
 * Asks Temporal whether this attempt is still wanted. A worker that was frozen or cut off has no other way to know
 * that the attempt timed out, and that the run has gone on without it.
 */
export async function requireCurrentAttempt(): Promise<void> {
  const context = Context.current();
  if (!context.info.heartbeatTimeoutMs) return;
  try {
    await context.client.activity.heartbeat(context.info.taskToken, noteOf(context));
  } catch (error) {
    throw error instanceof ActivityCancelledError ? new CancelledFailure('CANCELLED') : error;
  }
}

const notes = new WeakMap<Context, unknown>();

/** Leaves a value for this activity's later looks. It rides on heartbeats, so a later attempt finds it too. */
export function leaveNote(note: unknown): void {
  const context = Context.current();
  notes.set(context, note);
  context.heartbeat(note);
}

export function noteOf(context = Context.current()): unknown {
  return notes.get(context) ?? context.info.heartbeatDetails;
}

/** A look reads afresh whatever it writes, so one that lost a race is made again at once, and nobody is told. */
async function pastConflicts<T>(look: () => Promise<T>): Promise<T> {
  for (let looks = 1; ; looks++) {
    try {
      return await look();
    } catch (error) {
      if (!isConflict(error) || looks === LOOKS_PAST_CONFLICTS) throw error;
    }
  }
}

async function outcomeOf<T>(signal: AbortSignal, look: () => Promise<Outcome<T>>): Promise<Outcome<T>> {
  try {
    return await look();
  } catch (error) {
    if (!(error instanceof Trouble) || signal.aborted) throw error;
    const { severity, finding } = error;
    if (severity === 'invalid') throw ApplicationFailure.nonRetryable(finding.message, finding.reason, finding);
    if (severity === 'transient') return waiting(finding);
    return MENDED_ON_THE_WORKER.has(finding.reason) ? blockedUntilFixed(finding) : blocked(finding);
  }
}
