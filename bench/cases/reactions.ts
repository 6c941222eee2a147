import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { WorkflowFailedError } from '@temporalio/client';
import { eventually, type TestLab } from '../../test/support/lab.js';
import { type Setting, secondsOf, startBenchLab, startWorkerFor, TO } from '../setting.js';
import { startDefaultTemporal, type Temporal } from '../temporal.js';
import { INSTANT } from '../timing.js';

const SETTING: Setting = { controlPlanes: 1, workers: 3, budget: 1, timing: INSTANT };
const REQUEST = { talos: TO.talos, nodes: { order: 'workers-first' } };
/** Cancellation rides on heartbeats, so the signals are spread over the time between two. */
const OFFSETS_MS = [0, 200, 400, 600, 800];

/** Seconds from sending each signal until the node of a held drain is uncordoned. */
export async function stopDrains(): Promise<Record<'pause' | 'abort', number[]>> {
  await using lab = await startBenchLab(SETTING);
  await using temporal = await startDefaultTemporal();
  await using _worker = await startWorkerFor(lab, temporal);
  await holdDrainOf(lab, 'w-1');

  const times = { pause: [] as number[], abort: [] as number[] };
  for (const offset of OFFSETS_MS) {
    const run = await temporal.upgrade('lab', REQUEST);
    for (const signal of ['pause', 'abort'] as const) {
      await untilHeld(temporal, 'w-1');
      await sleep(offset);
      const uncordoned = lab.waitForEvent({ node: 'w-1', event: 'uncordoned' }, lab.report().timeline.length);
      times[signal].push(await secondsOf(() => Promise.all([run.signal(signal), uncordoned])));
      if (signal === 'pause') await run.signal('resume');
    }
    await assert.rejects(run.result(), WorkflowFailedError);
  }
  return times;
}

/** Seconds from `kill -9` of the worker that runs a drain until the spare has finished it and sent the upgrade. */
export async function killWorkers(): Promise<number[]> {
  await using lab = await startBenchLab(SETTING);
  await using temporal = await startDefaultTemporal();
  const victims = ['w-1', 'w-2', 'w-3'];
  for (const node of victims) await holdDrainOf(lab, node);
  const workers = [await startWorkerFor(lab, temporal)];
  const run = await temporal.upgrade('lab', REQUEST);

  const times: number[] = [];
  for (const node of victims) {
    workers.push(await startWorkerFor(lab, temporal));
    await untilHeld(temporal, node);
    const busy = await eventually('the drain to be on a worker', async () => {
      const identity = (await run.describe()).raw.pendingActivities?.[0]?.lastWorkerIdentity;
      return workers.find(({ pid }) => identity?.startsWith(`${pid}@`));
    });
    const failOver = async () => {
      await busy.stop('SIGKILL');
      await lab.kubectl('delete', 'poddisruptionbudget', `held-${node}`);
      await lab.waitForEvent({ node, event: 'upgrade-requested' });
    };
    times.push(await secondsOf(failOver));
  }
  assert.equal((await run.result()).outcome, 'upgraded');
  await Promise.all(workers.map((worker) => worker.stop('SIGKILL')));
  return times;
}

async function holdDrainOf(lab: TestLab, node: string): Promise<void> {
  await lab.deploy({ name: `held-${node}`, replicas: 1, node, budget: { maxUnavailable: 0 } });
}

function untilHeld(temporal: Temporal, node: string) {
  return eventually(`a budget to hold the drain of ${node}`, async () => {
    const { waitingOn } = await temporal.progress('lab');
    return waitingOn.some((wait) => wait.node === node && wait.reason === 'DisruptionBudget');
  });
}
