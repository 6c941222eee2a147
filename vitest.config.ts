import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    dir: 'test',
    include: ['**/*.test.ts'],
    // Set-up fetches the programs. A test that misses one fails rather than download it from its maker.
    env: { BELAY_DOWNLOAD_MIRROR: 'http://127.0.0.1:1' },
    testTimeout: 60_000,
    hookTimeout: 120_000,
    expect: { poll: { timeout: 45_000, interval: 100 } },
    // A file that runs a lab mostly waits, but takes a whole core while its API servers start.
    maxWorkers: Math.min(6, Math.max(2, Math.floor(availableParallelism() / 2))),
  },
});
