import type { Client } from '@temporalio/client';
import pMap from 'p-map';
import { DEFAULT_TASK_QUEUE, WORKFLOW_TYPE } from '../api/cluster-upgrade.js';
import { messageOf } from '../api/finding.js';
import { FLEET_WORKFLOW_TYPE } from '../api/fleet-upgrade.js';
import { MIGRATED_FROM } from '../api/migration.js';
import { carriedFleetSchema } from '../domain/carried/fleet.js';
import { carriedRunSchema } from '../domain/carried/run.js';
import { carriedRunOf } from './cluster/run.js';
import { carriedFleetOf } from './fleet.js';
import { type History, type RawEvent, readHistory } from './history.js';
import { forwardLateMessages, restart } from './restart.js';

export interface MigrationOptions {
  /** Runs on any other are left to their own workers. Default: `cluster-upgrade`. */
  taskQueue?: string;
}

export interface Migration {
  /** The workflow IDs of the runs that were started again. */
  migrated: string[];
  /** Runs that were left as they are. The next call tries them again. */
  failed: { workflowId: string; message: string }[];
}

const AT_ONCE = 4;

/**
 * Starts each open run of 0.1.0 again under the same workflow ID, with the state that its history shows. Call it once
 * every worker of 0.1.0 has stopped, and before your own polls. It is safe to repeat, and to call from two workers.
 * It throws only if the open runs cannot be listed.
 */
export async function migrateRuns(client: Client, options: MigrationOptions = {}): Promise<Migration> {
  const taskQueue = options.taskQueue || DEFAULT_TASK_QUEUE;
  const query = `WorkflowType IN ('${WORKFLOW_TYPE}', '${FLEET_WORKFLOW_TYPE}') AND ExecutionStatus = 'Running'`;
  const candidates = new Set<string>();
  for await (const run of client.workflow.list({ query })) {
    if (run.taskQueue === taskQueue && run.memo?.format === undefined) candidates.add(run.workflowId);
  }

  const migration: Migration = { migrated: [], failed: [] };
  const attempt = async (workflowId: string) => {
    try {
      if (await migrate(client, workflowId, taskQueue)) migration.migrated.push(workflowId);
    } catch (error) {
      migration.failed.push({ workflowId, message: messageOf(error) });
    }
  };
  await pMap(candidates, attempt, { concurrency: AT_ONCE });
  return migration;
}

/** The list may be behind, so the run itself is asked. Today's workflows put `format` in the memo in their first task. */
async function migrate(client: Client, workflowId: string, taskQueue: string): Promise<boolean> {
  const latest = client.workflow.getHandle(workflowId);
  const { runId } = await latest.describe();
  const events = (await client.workflow.getHandle(workflowId, runId).fetchHistory()).events ?? [];
  // The memo is read after the history, so that a first task which has just ended is never taken for one of 0.1.0.
  const run = await latest.describe();
  if (run.status.name !== 'RUNNING' || run.taskQueue !== taskQueue || run.memo?.format !== undefined) return false;

  if (run.memo?.[MIGRATED_FROM]) {
    // Whoever started it may have crashed before doing this.
    await forwardLateMessages(client, run);
    return false;
  }
  if (run.runId !== runId) return migrate(client, workflowId, taskQueue);
  if (!hasBegun(events)) return false;

  await restart(client, run, events, argumentsOf(run.type, await readHistory(client, events)));
  await forwardLateMessages(client, await latest.describe());
  return true;
}

/** A run that no worker has touched belongs to no release, and today's workflow takes it as it is. */
function hasBegun(events: RawEvent[]): boolean {
  const isContinuation = Boolean(events[0]?.workflowExecutionStartedEventAttributes?.continuedExecutionRunId);
  return isContinuation || events.some((event) => event.workflowTaskCompletedEventAttributes);
}

/** A workflow ends if it cannot parse its state, so that is tried while the old run can still be kept. */
export function argumentsOf(type: string, history: History): unknown[] {
  if (type === FLEET_WORKFLOW_TYPE) {
    const carried = carriedFleetSchema.parse(carriedFleetOf(history));
    return [carried.waves ? undefined : history.input, carried];
  }
  const carried = carriedRunOf(history);
  carriedRunSchema.parse(carried);
  return [undefined, carried];
}
