import { expect, it } from 'vitest';
import { judgeBoot } from '../../src/domain/boot.js';

const TARGET = { version: 'v1.13.9', schematic: 'abc' };

it.each([
  ['running and ready at the target', {}, 'upgraded'],
  ['running at the target but not ready', { ready: false }, 'booting'],
  ['ready, as Talos says throughout an upgrade', { stage: 'upgrading' }, 'booting'],
  ['on the old version in the extra boot of a staged upgrade', { version: 'v1.12.6', stage: 'booting' }, 'booting'],
  ['running the old version', { version: 'v1.12.6' }, 'rolled-back'],
  ['running another schematic', { schematic: 'def' }, 'wrong-schematic'],
  ['running without its extensions', { schematic: undefined }, 'wrong-schematic'],
])('a new boot that is %s', (_, boot, kind) => {
  expect(judgeBoot({ ...TARGET, stage: 'running', ready: true, unmet: [], ...boot }, TARGET).kind).toBe(kind);
});

it('takes the old schematic for a rollback where only the schematic was to change', () => {
  const boot = { version: 'v1.13.9', schematic: 'old', stage: 'running', ready: true, unmet: [] };
  expect(judgeBoot(boot, { ...TARGET, from: 'v1.13.9' }).kind).toBe('rolled-back');
});
