import { type Client, type WorkflowExecutionDescription, WorkflowNotFoundError } from '@temporalio/client';
import { encodeWorkflowIdConflictPolicy, encodeWorkflowIdReusePolicy } from '@temporalio/common';
import { z } from 'zod';
import { MIGRATED_FROM, type MigratedFrom } from '../api/migration.js';
import type { RawEvent } from './history.js';
import { encode } from './payloads.js';

const migratedFromSchema = z.object({
  firstRunId: z.string(),
  runId: z.string(),
  eventId: z.int(),
}) satisfies z.ZodType<MigratedFrom>;

/** The server sets these itself, and refuses a start that names one. */
const SERVERS_ATTRIBUTES = /^(BuildIds|BinaryChecksums|Temporal.*)$/;

/**
 * Ends the old run and starts the new one in one transaction, so a crash leaves one or the other. Two workers that do
 * this at once send the same request ID, and Temporal serves it once.
 */
export async function restart(client: Client, old: WorkflowExecutionDescription, events: RawEvent[], args: unknown[]) {
  const { workflowId, runId } = old;
  const [first] = events;
  const start = first?.workflowExecutionStartedEventAttributes ?? {};
  const { memo, searchAttributes } = old.raw.workflowExecutionInfo ?? {};
  const from: MigratedFrom = { firstRunId: start.firstExecutionRunId ?? runId, runId, eventId: events.length };
  const [encodedFrom = {}] = await encode(client, [from]);
  const attributes = Object.entries(searchAttributes?.indexedFields ?? {});
  const { workflowType, taskQueue, workflowTaskTimeout, header, priority } = start;

  await client.workflowService.startWorkflowExecution({
    workflowId,
    workflowType,
    taskQueue,
    workflowTaskTimeout,
    header,
    priority,
    namespace: client.options.namespace,
    identity: client.options.identity,
    requestId: `migrate-${runId}`,
    workflowIdConflictPolicy: encodeWorkflowIdConflictPolicy('TERMINATE_EXISTING'),
    workflowIdReusePolicy: encodeWorkflowIdReusePolicy('ALLOW_DUPLICATE_FAILED_ONLY'),
    input: { payloads: await encode(client, args) },
    memo: { fields: { ...memo?.fields, [MIGRATED_FROM]: encodedFrom } },
    searchAttributes: {
      indexedFields: Object.fromEntries(attributes.filter(([name]) => !SERVERS_ATTRIBUTES.test(name))),
    },
    userMetadata: first?.userMetadata,
  });
}

/** Hands a new run what reached the old one after its history was read. Request IDs make that safe to repeat. */
export async function forwardLateMessages(client: Client, run: WorkflowExecutionDescription): Promise<void> {
  const from = migratedFromSchema.parse(run.memo?.[MIGRATED_FROM]);
  const { namespace, identity } = client.options;
  const to = { namespace, identity, workflowExecution: { workflowId: run.workflowId } };
  const old = client.workflow.getHandle(run.workflowId, from.runId);
  const { events } = await old.fetchHistory().catch((error: unknown) => {
    if (error instanceof WorkflowNotFoundError) return { events: [] };
    throw error;
  });

  for (const [place, event] of (events ?? []).entries()) {
    const requestId = `forward-${from.runId}-${place}`;
    const { signalName, input, header } = event.workflowExecutionSignaledEventAttributes ?? {};
    if (signalName && place >= from.eventId) {
      await client.workflowService.signalWorkflowExecution({ ...to, requestId, signalName, input, header });
    }
    // However old it is, since only a run that has been asked to can end as cancelled.
    if (event.workflowExecutionCancelRequestedEventAttributes) {
      await client.workflowService.requestCancelWorkflowExecution({ ...to, requestId });
    }
  }
}
