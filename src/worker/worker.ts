import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { Runtime, Worker, type WorkerOptions } from '@temporalio/worker';
import { Clusters, createActivities } from '../activities/index.js';
import { messageOf } from '../api/finding.js';
import type { ConnectionSettings } from '../client/connection.js';
import { connectWorker } from './connection.js';
import { confinedTo, type Errand } from './errand.js';
import { type Log, temporalLogger } from './log.js';
import { startMigration } from './migration.js';
import { activitySettingsOf, type WorkerSettings } from './settings.js';

export interface RunningWorker extends AsyncDisposable {
  /** Its connections, which are closed when it stops. */
  clusters: Clusters;
  isPolling(): boolean;
  /** Settles when the worker has stopped, and rejects if it failed. */
  ended: Promise<void>;
}

const WORKFLOW_BUNDLE = fileURLToPath(new URL('../../dist/workflow-bundle.js', import.meta.url));

/** Well within the 30 seconds that Kubernetes allows by default. What is cut off is retried by the next worker. */
const SHUTDOWN_TIMEOUT_MS = 8000;

/** Steps take seconds to tens of minutes, far beyond the SDK's own buckets. */
const STEP_BUCKETS_MS = [1, 2, 5, 10, 30, 60, 120, 300, 600, 1200, 1800, 3600].map((seconds) => seconds * 1000);

export const WORKER_OPTIONS = {
  workflowBundle: { codePath: WORKFLOW_BUNDLE },
  // Cancellation rides on heartbeats, so this bounds how long a pause or an abort takes to stop a drain.
  maxHeartbeatThrottleInterval: '1s',
  // After a crash, this is how long a workflow waits for the dead worker before another one takes it.
  // Any shorter, and a worker that is only busy loses its cached workflows, and replaying them makes it busier.
  stickyQueueScheduleToStartTimeout: '3s',
  // Activities mostly wait, which costs next to nothing. One cluster's waits must never keep another from its turn.
  maxConcurrentActivityTaskExecutions: 4000,
  // When Temporal is the bottleneck, activities queue for this one poll, and queries and signals do not queue for them.
  maxConcurrentActivityTaskPolls: 1,
  maxCachedWorkflows: 250,
} satisfies Partial<WorkerOptions>;

/** Must come before the first worker. With `metricsAddress`, the SDK serves its own metrics there. */
export function installRuntime(log: Log, metricsAddress?: string): void {
  keepHeapTight();
  // One activity may call many nodes at once, each call listening to its one signal. Node would warn of a leak at 11.
  setMaxListeners(1000);
  const prometheus = metricsAddress && {
    bindAddress: metricsAddress,
    histogramBucketOverrides: { belay_step_duration: STEP_BUCKETS_MS },
  };
  Runtime.install({
    logger: temporalLogger(log),
    // Whoever starts the worker also stops it, before the server that it may have started too.
    shutdownSignals: [],
    telemetryOptions: {
      logging: { filter: { core: 'WARN', other: 'WARN' }, forward: {} },
      metrics: prometheus ? { prometheus } : undefined,
    },
  });
}

/** On a large machine V8 lets a heap grow fourfold between collections, and most of a busy worker would be garbage. */
function keepHeapTight(): void {
  setFlagsFromString('--heap-growing-percent=30');
  // Each collection sets the limit for the next, so the flag counts only after one.
  setFlagsFromString('--expose-gc');
  runInNewContext('gc()');
}

export async function startWorker(
  temporal: ConnectionSettings,
  settings: WorkerSettings,
  log: Log,
  errand?: Errand,
): Promise<RunningWorker> {
  const { namespace } = temporal;
  const connection = await connectWorker(temporal);
  const activitySettings = activitySettingsOf(settings);
  const clusters = new Clusters({ ...activitySettings, ownRequests: errand?.requests });
  const worker = await Worker.create({
    ...WORKER_OPTIONS,
    connection,
    namespace,
    taskQueue: settings.taskQueue,
    activities: createActivities(activitySettings, clusters),
    enableNonLocalActivities: errand?.requests.size !== 0,
    interceptors: { activity: errand ? [confinedTo(errand)] : [] },
  });

  const migration = await startMigration(temporal, settings.taskQueue, log);
  const ended = worker.run().finally(async () => {
    migration[Symbol.dispose]();
    await clusters.close();
    await connection.close();
  });
  const settled = ended.catch((error: unknown) => log.error({ error: messageOf(error) }, 'Worker failed'));
  const isPolling = () => worker.getState() === 'RUNNING';
  return {
    clusters,
    isPolling,
    ended,
    async [Symbol.asyncDispose]() {
      if (isPolling()) worker.shutdown();
      const isLate = await Promise.race([settled, sleep(SHUTDOWN_TIMEOUT_MS, true, { ref: false })]);
      if (isLate) log.warn('Stopping with work unfinished, which Temporal will hand to the next worker');
    },
  };
}
