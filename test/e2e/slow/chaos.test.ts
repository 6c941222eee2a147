import { it } from 'vitest';
import { runTrial } from '../chaos/trial.js';

it.concurrent.for([1, 2, 3])(
  'upgrades a lab once and truthfully under the faults of seed %i',
  { timeout: 900_000 },
  async (seed, { expect }) => {
    const { error, thrown } = await runTrial(seed);
    expect(error, `${error?.message}\nafter: ${thrown.join(', ')}`).toBeUndefined();
    expect(thrown.length).toBeGreaterThan(4);
  },
);
