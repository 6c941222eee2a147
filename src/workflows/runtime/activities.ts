import { ActivityCancellationType, type ActivityFailure, proxyActivities, rootCause } from '@temporalio/workflow';
import type { Activities } from '../../api/activities.js';
import type { Finding } from '../../api/finding.js';

const TIMEOUTS = { startToCloseTimeout: '2h', heartbeatTimeout: '8s' } as const;

/**
 * Activities that fail after three attempts, so that the workflow can show why. `summary` labels them in the Web UI.
 * One that changes something is waited for when it is cancelled, so that nothing is undone while it still runs.
 */
export function activities(summary: string, { changes = false } = {}): Activities {
  const { TRY_CANCEL, WAIT_CANCELLATION_COMPLETED } = ActivityCancellationType;
  return proxyActivities<Activities>({
    ...TIMEOUTS,
    summary,
    retry: { initialInterval: '100ms', maximumAttempts: 3 },
    cancellationType: changes ? WAIT_CANCELLATION_COMPLETED : TRY_CANCEL,
  });
}

/** For activities that need nothing but Temporal itself. They are retried for as long as it takes. */
export function retriedActivities(summary: string): Activities {
  return proxyActivities<Activities>({
    ...TIMEOUTS,
    summary,
    retry: { initialInterval: '100ms', maximumInterval: '10s' },
    cancellationType: ActivityCancellationType.TRY_CANCEL,
  });
}

export function workerError(summary: string, error: ActivityFailure): Finding {
  return { reason: 'WorkerError', message: `The worker could not finish "${summary}": ${rootCause(error)}` };
}
