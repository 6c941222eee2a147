import { expect, it } from 'vitest';
import { mustLeave } from '../../../src/domain/node/drain.js';

const CORDONED_AT = 100_500;

it.each([
  ['an ordinary pod', {}, true],
  ['a pod with no controller', { controller: undefined }, true],
  ["a DaemonSet's pod", { controller: 'DaemonSet' }, false],
  ['a mirror pod', { mirror: true }, false],
  ['a finished pod', { finished: true }, false],
  ['a pod that tolerates the cordon, and was there before it', { toleratesCordon: true }, true],
  ['a pod that tolerates the cordon, and came back', { toleratesCordon: true, createdAt: 100_000 }, false],
  ['a pod that was being scheduled as the cordon came', { createdAt: 101_000 }, true],
  ['a pod that names its node, and still comes back long after', { createdAt: 120_000 }, false],
])('a drain, of %s', (_, facts, leaves) => {
  const pod = { controller: 'ReplicaSet', mirror: false, finished: false, toleratesCordon: false, createdAt: 0 };
  expect(mustLeave({ ...pod, ...facts }, CORDONED_AT)).toBe(leaves);
});
