import assert from 'node:assert/strict';
import type { Client } from '@temporalio/client';
import { startKubernetesTap } from '../../test/support/kubernetes-tap.js';
import { assertUpgraded, cpuSeconds, peakMegabytes, requestFor, startBenchLab, startWorkerFor } from '../setting.js';
import { startDefaultTemporal } from '../temporal.js';
import { INSTANT } from '../timing.js';

export type Scale = Awaited<ReturnType<typeof upgradeAtScale>>;

/** A whole upgrade of machines that take no time. One control plane keeps fixed costs from flattering the larger size. */
export async function upgradeAtScale(nodes: number) {
  const setting = { controlPlanes: 1, workers: nodes - 1, budget: 20, timing: INSTANT };
  await using lab = await startBenchLab(setting);
  await using temporal = await startDefaultTemporal();
  using tap = await startKubernetesTap(lab);
  await using worker = await startWorkerFor(lab, temporal, { BELAY_KUBERNETES_SERVER: tap.server });

  const began = Date.now();
  const run = await temporal.upgrade('lab', requestFor(setting));
  assert.equal((await run.result()).outcome, 'upgraded');
  const seconds = (Date.now() - began) / 1000;
  assertUpgraded(lab, setting);

  const histories = await measureHistories(temporal.client, run.workflowId, run.firstExecutionRunId);
  return {
    nodes,
    seconds,
    workerCpuSeconds: cpuSeconds(worker.pid),
    talosCalls: lab.countCalls(),
    kubernetesCalls: tap.calls.length,
    megabytes: peakMegabytes(worker.pid),
    /** For each run in the chain of continue-as-new. */
    events: histories.map(({ events }) => events),
    largestPayload: Math.max(...histories.map(({ largestPayload }) => largestPayload)),
  };
}

async function measureHistories(client: Client, workflowId: string, firstRunId: string) {
  const measures: { events: number; largestPayload: number }[] = [];
  for (let runId: string | null | undefined = firstRunId; runId; ) {
    const events = (await client.workflow.getHandle(workflowId, runId).fetchHistory()).events ?? [];
    measures.push({ events: events.length, largestPayload: largestBytesIn(events) });
    runId = events.at(-1)?.workflowExecutionContinuedAsNewEventAttributes?.newExecutionRunId;
  }
  return measures;
}

function largestBytesIn(value: unknown): number {
  if (value instanceof Uint8Array) return value.length;
  if (typeof value !== 'object' || value === null) return 0;
  return Object.values(value).reduce<number>((most, part) => Math.max(most, largestBytesIn(part)), 0);
}
