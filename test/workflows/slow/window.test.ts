import { expect, it } from 'vitest';
import { reaches, TALOS, workersBehind } from '../fixtures.js';
import { sharedEnvironment } from '../shared-environment.js';

const testEnv = sharedEnvironment();

// Cron counts in minutes, so this waits for up to a minute and a half.
it('starts when its window opens, from a fresh reading', async () => {
  const cluster = workersBehind(testEnv, 1);
  const opening = new Date(Math.ceil((Date.now() + 30_000) / 60_000) * 60_000);
  let cordonedAt = 0;
  cluster.onEffect = (effect) => effect.startsWith('cordon') && (cordonedAt ||= Date.now());
  const windows = [{ start: `${opening.getUTCMinutes()} ${opening.getUTCHours()} * * *`, duration: '1h' }];
  const run = await testEnv.start(cluster, { ...TALOS, windows });
  await reaches(cluster, 'pull');
  cluster.node('w-1').talos = TALOS.talos;
  cluster.add('w-2');

  expect((await run.end()).outcome).toBe('upgraded');
  expect(cordonedAt).toBeGreaterThanOrEqual(opening.getTime());
  expect(cluster.reached).not.toContain('prepare w-1');
});
