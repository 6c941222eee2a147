import type { Client } from '@temporalio/client';
import { defaultPayloadConverter, type Payload, tsToMs } from '@temporalio/common';

import type { RawEvent } from '../../migration/history.js';

/** What a report needs of a history. Times are milliseconds. */
export type Happening = { at: number } & (
  | { is: 'start' | 'cancel' | 'termination'; by: string; input?: unknown }
  | { is: 'signal'; by: string; name: string; input: unknown }
  | { is: 'state'; state: unknown }
  | { is: 'activity'; type: string; input: unknown; endedAt?: number; result?: unknown }
);

/** All that Temporal keeps of a run, from the execution `runId` on. */
export async function happeningsOf(client: Client, workflowId: string, runId: string): Promise<Happening[]> {
  const happenings: Happening[] = [];
  for (let next: string | null | undefined = runId; next; ) {
    const { events }: { events?: RawEvent[] | null } = await client.workflow.getHandle(workflowId, next).fetchHistory();
    happenings.push(...happeningsIn(events ?? []));
    next = events?.at(-1)?.workflowExecutionContinuedAsNewEventAttributes?.newExecutionRunId;
  }
  return happenings;
}

/** Who last sent a signal, as far as the present execution knows. */
export async function senderOf(
  client: Client,
  { workflowId, runId }: { workflowId: string; runId: string },
  name: string,
): Promise<string | undefined> {
  const { events } = await client.workflow.getHandle(workflowId, runId).fetchHistory();
  const signals = events?.flatMap((event) => event.workflowExecutionSignaledEventAttributes ?? []);
  return signals?.findLast(({ signalName }) => signalName === name)?.identity ?? undefined;
}

function happeningsIn(events: RawEvent[]): Happening[] {
  const ends = new Map(
    events.flatMap((event) => {
      const end =
        event.activityTaskCompletedEventAttributes ??
        event.activityTaskFailedEventAttributes ??
        event.activityTaskCanceledEventAttributes ??
        event.activityTaskTimedOutEventAttributes;
      return end ? [[String(end.scheduledEventId), event] as const] : [];
    }),
  );
  return events.flatMap((event): Happening | [] => {
    const at = timeOf(event);
    const started = event.workflowExecutionStartedEventAttributes;
    if (started && !started.continuedExecutionRunId)
      return { is: 'start', at, by: started.identity ?? '', input: read(started.input?.payloads?.[0]) };
    const signal = event.workflowExecutionSignaledEventAttributes;
    if (signal)
      return {
        is: 'signal',
        at,
        by: signal.identity ?? '',
        name: signal.signalName ?? '',
        input: read(signal.input?.payloads?.[0]),
      };
    const cancel = event.workflowExecutionCancelRequestedEventAttributes;
    if (cancel) return { is: 'cancel', at, by: cancel.identity ?? '', input: cancel.cause };
    const termination = event.workflowExecutionTerminatedEventAttributes;
    if (termination) return { is: 'termination', at, by: termination.identity ?? '', input: termination.reason };
    const state = event.workflowPropertiesModifiedEventAttributes?.upsertedMemo?.fields?.state;
    if (state) return { is: 'state', at, state: read(state) };
    const scheduled = event.activityTaskScheduledEventAttributes;
    if (!scheduled) return [];
    const end = ends.get(String(event.eventId));
    const result = read(end?.activityTaskCompletedEventAttributes?.result?.payloads?.[0]);
    const input = read(scheduled.input?.payloads?.at(-1));
    return { is: 'activity', at, type: scheduled.activityType?.name ?? '', input, endedAt: end && timeOf(end), result };
  });
}

function timeOf({ eventTime }: RawEvent): number {
  return tsToMs(eventTime);
}

/** Anyone can send a signal, in any encoding. */
function read(payload: Payload | null | undefined): unknown {
  try {
    return payload ? defaultPayloadConverter.fromPayload(payload) : undefined;
  } catch {
    return undefined;
  }
}
