import { it } from 'vitest';
import { ON_LABS } from '../../chaos/lab.js';
import { runTrial } from '../../chaos/trial.js';

it.concurrent.for([1, 2])(
  'says only what is true of a lab under the faults of seed %i',
  { timeout: 1_200_000 },
  async (seed, { expect }) => {
    const { error, thrown, log } = await runTrial(seed, ON_LABS);
    expect(error, [error?.message, ...log].join('\n')).toBeUndefined();
    expect(thrown.length).toBeGreaterThan(10);
  },
);
