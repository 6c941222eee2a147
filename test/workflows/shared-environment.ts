import { afterAll, beforeAll, vi } from 'vitest';
import { type FakeEnvironment, startFakeEnvironment } from '../support/fake-environment.js';

/** One server and one worker for all the tests of a file, which run at once. */
export function sharedEnvironment(dynamicConfig?: Record<string, unknown>): FakeEnvironment {
  const testEnv = {} as FakeEnvironment;
  vi.setConfig({ maxConcurrency: 12, testTimeout: 180_000 });
  beforeAll(async () => void Object.assign(testEnv, await startFakeEnvironment(dynamicConfig)));
  afterAll(() => testEnv.stop?.());
  return testEnv;
}
