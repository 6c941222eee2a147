import { Command, InvalidArgumentError } from 'commander';
import pMap from 'p-map';
import { runTrial } from './trial.js';

function whole(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError('Expected a whole number from 1.');
  return Number(text);
}

const { seed, runs, parallel } = new Command('npm run chaos --')
  .description('Upgrades labs under random faults, and checks that nothing is done twice, left behind or misreported.')
  .option('--seed <n>', 'the seed of the first run; each further run takes the next', whole, 1)
  .option('--runs <n>', 'how many labs to upgrade', whole, 1)
  .option('--parallel <n>', 'how many labs at once', whole, 2)
  .parse()
  .opts();

const trials = await pMap(
  Array.from({ length: runs }, (_, index) => seed + index),
  async (next) => {
    const trial = await runTrial(next);
    const { schedule, thrown, error } = trial;
    const lab = `${schedule.controlPlanes} + 3 nodes from ${schedule.talos}`;
    console.log(`seed ${next} (${lab}): ${thrown.length} faults, ${error ? 'FAILED' : 'ok'}`);
    if (error) console.log(error, '\nThrown:', thrown, '\nSchedule:', JSON.stringify(schedule));
    return trial;
  },
  { concurrency: parallel },
);

const thrown = trials.flatMap((trial) => trial.thrown);
const failed = trials.filter(({ error }) => error).map((trial) => trial.seed);
for (const fault of new Set<string>(thrown.toSorted()))
  console.log(`${thrown.filter((other) => other === fault).length}\t${fault}`);
console.log(
  `${thrown.length} faults in ${runs} runs. ${failed.length > 0 ? `Failed seeds: ${failed.join(', ')}` : 'None failed.'}`,
);
process.exit(failed.length > 0 ? 1 : 0);
