import assert from 'node:assert/strict';
import type { TimelineEntry } from '../../src/lab/index.js';
import type { TestLab } from '../../test/support/lab.js';
import { assertUpgraded, requestFor, type Setting, secondsOf, startBenchLab, startWorkerFor, TO } from '../setting.js';
import { startDefaultTemporal } from '../temporal.js';

/** An entry of the lab's timeline, in seconds from the contender's start. */
export type Moment = Omit<TimelineEntry, 'at'> & { at: number };

/** One contender's upgrade of a lab of its own. */
export interface Lap {
  setting: Setting;
  seconds: number;
  timeline: Moment[];
}

/** From starting the workflow to its result. The server and the worker are up before, as they would be. */
export async function raceBelay(setting: Setting): Promise<Lap> {
  await using lab = await startBenchLab(setting);
  await using temporal = await startDefaultTemporal();
  await using _worker = await startWorkerFor(lab, temporal);
  return await timeLap(lab, setting, async () => {
    const run = await temporal.upgrade('lab', requestFor(setting));
    assert.equal((await run.result()).outcome, 'upgraded');
  });
}

/** `upgrade`, which waits for its nodes, on each control plane and then on each batch of workers; then `upgrade-k8s`. */
export async function raceTalosctl(setting: Setting, batchSize: number): Promise<Lap> {
  await using lab = await startBenchLab(setting);
  const { nodes } = lab.report();
  const batches = nodes.filter(({ role }) => role === 'controlplane').map((node) => [node]);
  const workers = nodes.filter(({ role }) => role === 'worker');
  while (workers.length > 0) batches.push(workers.splice(0, batchSize));

  return await timeLap(lab, setting, async () => {
    for (const [first, ...others] of batches) {
      const image = first.image.replace(/[^:]+$/, TO.talos);
      await lab.talosctl(
        first.name,
        ...others.map(({ address }) => `--nodes=${address}`),
        'upgrade',
        `--image=${image}`,
      );
    }
    await lab.talosctl('cp-1', 'upgrade-k8s', `--to=${TO.kubernetes}`);
  });
}

async function timeLap(lab: TestLab, setting: Setting, upgrade: () => Promise<void>): Promise<Lap> {
  const began = Date.now();
  const seconds = await secondsOf(upgrade);
  assertUpgraded(lab, setting);
  const timeline = lab.report().timeline.map((entry) => ({ ...entry, at: (Date.parse(entry.at) - began) / 1000 }));
  return { setting, seconds, timeline };
}
