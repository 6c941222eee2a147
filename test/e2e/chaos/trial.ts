import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { startEnvironment, type TestEnvironment } from '../../support/environment.js';
import { eventually, nodes } from '../../support/lab.js';
import { FAULTS } from './faults.js';

const TARGET = { talos: 'v1.13.9', kubernetes: 'v1.34.3' };

/** A fault is thrown a few events of the lab after the last one ended, so that faults spread over the whole run. */
const schedules = fc.record({
  talos: fc.constantFrom('v1.12.6', 'v1.13.8'),
  controlPlanes: fc.constantFrom(1, 3),
  faults: fc.array(
    fc.record({
      fault: fc.constantFrom(...Object.keys(FAULTS)),
      afterEvents: fc.integer({ min: 1, max: 7 }),
      delayMs: fc.integer({ min: 0, max: 150 }),
      dice: fc.integer({ min: 0, max: 999 }).map((n) => n / 1000),
    }),
    { minLength: 16, maxLength: 16 },
  ),
});

export interface Trial {
  seed: number;
  schedule: ReturnType<typeof scheduleOf>;
  /** The faults that hit a run that was still under way. */
  thrown: string[];
  error?: Error;
}

function scheduleOf(seed: number) {
  return fc.sample(schedules, { seed, numRuns: 1, unbiased: true })[0];
}

/** Upgrades one lab under the faults that the seed picks. */
export async function runTrial(seed: number): Promise<Trial> {
  const trial: Trial = { seed, schedule: scheduleOf(seed), thrown: [] };
  const { talos, controlPlanes } = trial.schedule;
  await using testEnv = await startEnvironment({ talos, nodes: nodes(controlPlanes, 3) }, { tapped: true });
  try {
    await testEnv.lab.deploy({ replicas: 3 });
    await testEnv.start(TARGET);
    await throwFaults(testEnv, trial);
    while (!(await succeeded(testEnv)));
    for (const { name, installs, boots } of testEnv.lab.report().nodes) {
      assert.deepEqual({ name, installs, boots }, { name, installs: 1, boots: 1 });
    }
    assert.deepEqual(await testEnv.traces(), []);
  } catch (error) {
    trial.error = error;
  }
  return trial;
}

async function throwFaults(testEnv: TestEnvironment, { schedule, thrown }: Trial) {
  const events = () => testEnv.lab.report().timeline.length;
  const isOpen = async () => (await testEnv.handle().describe()).status.name === 'RUNNING';
  for (const { fault, afterEvents, delayMs, dice } of schedule.faults) {
    const due = events() + afterEvents;
    // The lab is watched closely, so that the fault hits its moment. Temporal is asked only once a second.
    const isDue = () => eventually('an event', () => events() >= due, 1_000).catch(() => false);
    await eventually('the run to move on', async () => (await isDue()) || !(await isOpen()), 240_000).catch(
      async (cause) => {
        const { waitingOn } = await testEnv.progress();
        const activities = (await testEnv.handle().describe()).raw.pendingActivities;
        throw new Error(`The run is stuck: ${JSON.stringify({ waitingOn, activities })}`, { cause });
      },
    );
    await sleep(delayMs);
    if (!(await eventually('Temporal', async () => [await isOpen()]))[0] && (await succeeded(testEnv))) return;
    const hit = await FAULTS[fault]({ testEnv, request: TARGET, dice, judgeEnd: () => judgeEnd(testEnv) });
    if (hit !== false) thrown.push(fault);
  }
}

/** Whether the run ended at the target. One that was started during an outage is refused, and is started again. */
async function succeeded(testEnv: TestEnvironment): Promise<boolean> {
  const outcome = await judgeEnd(testEnv);
  if (outcome === 'upgraded' || outcome === 'up-to-date') return true;
  const { generation, problems } = await testEnv.finished();
  assert.equal(generation, 0, `A run that had begun ended as ${outcome}: ${JSON.stringify(problems)}`);
  await sleep(1_000);
  await testEnv.start(TARGET);
  return false;
}

async function judgeEnd(testEnv: TestEnvironment) {
  const { outcome } = await testEnv.finished();
  const { nodes: machines, violations } = testEnv.lab.report();
  assert.deepEqual(violations, []);
  if (outcome === 'upgraded' || outcome === 'up-to-date') {
    for (const { name, talos, kubelet } of machines) {
      assert.deepEqual({ name, talos, kubernetes: kubelet }, { name, ...TARGET });
    }
  }
  return outcome;
}
