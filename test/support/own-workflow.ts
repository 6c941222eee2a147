import { randomUUID } from 'node:crypto';
import type { Client } from '@temporalio/client';
import { defaultPayloadConverter, msToTs, toPayloads } from '@temporalio/common';

const SCHEDULE_ACTIVITY = 1;

/**
 * Has a worker run one activity for a workflow that is not Belay's, as anyone who reaches Temporal can. The workflow is
 * this function, which answers its tasks by hand.
 */
export async function callFromOwnWorkflow(client: Client, taskQueue: string, activity: string, ...args: unknown[]) {
  const id = randomUUID();
  const { namespace } = client.options;
  const poll = () => client.workflowService.pollWorkflowTaskQueue({ namespace, taskQueue: { name: id } });
  const nextTask = () => client.withDeadline(Date.now() + 60_000, poll);
  const handle = await client.workflow.start('own', { workflowId: id, taskQueue: id });
  const scheduleActivityTaskCommandAttributes = {
    activityId: '1',
    activityType: { name: activity },
    taskQueue: { name: taskQueue },
    input: { payloads: toPayloads(defaultPayloadConverter, ...args) },
    startToCloseTimeout: msToTs('50s'),
    retryPolicy: { maximumAttempts: 1 },
  };
  await client.workflowService.respondWorkflowTaskCompleted({
    namespace,
    taskToken: (await nextTask()).taskToken,
    commands: [{ commandType: SCHEDULE_ACTIVITY, scheduleActivityTaskCommandAttributes }],
  });
  const { events } = (await nextTask()).history;
  await handle.terminate();
  const result = events.find((event) => event.activityTaskCompletedEventAttributes);
  if (!result) throw new Error(`${activity} did not complete: ${JSON.stringify(events.at(-3))}`);
  return defaultPayloadConverter.fromPayload(result.activityTaskCompletedEventAttributes.result.payloads[0]);
}
