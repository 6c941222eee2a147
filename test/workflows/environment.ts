import { sharedEnvironment } from './fixtures.js';

export const testEnv = sharedEnvironment();
