import type { Client } from '@temporalio/client';
import { DEFAULT_TASK_QUEUE } from '../api/cluster-upgrade.js';
import { command } from '../api/command.js';
import { type ShownFinding, show } from '../api/finding.js';

const WORKFLOW_TASKS = 1;

/** Temporal remembers a poller for some minutes, so a worker that was killed may still count. */
export async function hasPollers(client: Client, taskQueue: string): Promise<boolean> {
  const { pollers } = await client.workflowService.describeTaskQueue({
    namespace: client.options.namespace,
    taskQueue: { name: taskQueue },
    taskQueueType: WORKFLOW_TASKS,
  });
  return pollers.length > 0;
}

export function noWorker(taskQueue: string, evidence: 'no-pollers' | 'no-answer'): ShownFinding {
  const message =
    evidence === 'no-pollers'
      ? `No worker is polling the task queue ${taskQueue}. Nothing happens until one does.`
      : `No worker on the task queue ${taskQueue} answers. Nothing happens until one is polling.`;
  const flag = taskQueue === DEFAULT_TASK_QUEUE ? [] : ['--task-queue', taskQueue];
  return show({ reason: 'NoWorker', message, commands: [command('Start one', 'belay', 'worker', ...flag)] });
}
