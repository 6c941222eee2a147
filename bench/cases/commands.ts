import assert from 'node:assert/strict';
import { belay } from '../../test/support/belay.js';
import { secondsOf, startBenchLab, TO } from '../setting.js';
import { INSTANT } from '../timing.js';

const RUNS = 5;

/** Seconds that each run of the two commands took, from the start of its process to its exit. */
export async function timeCommands(): Promise<Record<'help' | 'plan', number[]>> {
  const help = await timeRuns(['--help']);
  await using lab = await startBenchLab({ controlPlanes: 3, workers: 197, budget: 1, timing: INSTANT });
  const target = [`--talos=${TO.talos}`, `--kubernetes=${TO.kubernetes}`];
  return { help, plan: await timeRuns(['plan', ...target], { TALOSCONFIG: lab.talosconfig }) };
}

async function timeRuns(args: string[], env?: Record<string, string>): Promise<number[]> {
  const run = async () => {
    const { code, output } = await belay(args, { env });
    assert.equal(code, 0, output);
  };
  const times: number[] = [];
  while (times.length < RUNS) times.push(await secondsOf(run));
  return times;
}
