import type { Client, WorkflowExecutionDescription } from '@temporalio/client';
import { command } from '../api/command.js';
import type { Finding } from '../api/finding.js';

/** Signals can pile up behind a task that keeps failing. Temporal records only its first failure. */
const LAST_EVENTS = 200;
const MOST_CHARACTERS = 500;

/** Why an open run gets nowhere although it may have a worker, if that is so. */
export async function stallOf(client: Client, run: WorkflowExecutionDescription): Promise<Finding | undefined> {
  const { workflowId, runId } = run;
  if (run.status.name === 'PAUSED') {
    return {
      reason: 'PausedInTemporal',
      message:
        'Temporal has paused the workflow, so it does nothing, even for a node that is in the middle of its upgrade.',
      commands: [command('Let it go on', 'temporal', 'workflow', 'unpause', '-w', workflowId)],
    };
  }
  if ((run.raw.pendingWorkflowTask?.attempt ?? 1) === 1) return undefined;

  const { history } = await client.workflowService.getWorkflowExecutionHistoryReverse({
    namespace: client.options.namespace,
    execution: { workflowId, runId },
    maximumPageSize: LAST_EVENTS,
  });
  // A task that only timed out, as when a worker died, is also tried again.
  const last = history?.events?.find(
    (event) => event.workflowTaskFailedEventAttributes || event.workflowTaskCompletedEventAttributes,
  );
  const { failure, identity } = last?.workflowTaskFailedEventAttributes ?? {};
  if (!failure || !identity || failure.resetWorkflowFailureInfo) return undefined;
  return {
    reason: 'WorkflowTaskFailing',
    message: `The run's workflow task keeps failing, so it obeys no signal: ${failure.message?.slice(0, MOST_CHARACTERS)}`,
    commands: [command('See the failure', 'temporal', 'workflow', 'show', '-w', workflowId, '--detailed')],
  };
}
