import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    dir: 'test',
    include: ['**/*.test.ts'],
    testTimeout: 60_000,
    hookTimeout: 120_000,
    expect: { poll: { timeout: 45_000, interval: 100 } },
    // A file that runs a lab mostly waits, but takes a whole core while its API servers start.
    maxWorkers: Math.min(6, Math.max(2, Math.floor(availableParallelism() / 2))),
  },
});
