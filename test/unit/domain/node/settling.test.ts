import { expect, it } from 'vitest';
import { Settling } from '../../../../src/domain/node/settling.js';

it.each([
  ['was never seen unwell', [], 0, true],
  ['was unwell for 8 s, 7 s ago', [0, 8], 15, false],
  ['was unwell for 8 s, 8 s ago', [0, 8], 16, true],
  ['was unwell for minutes, 29 s ago', [0, 300], 329, false],
  ['was unwell for minutes, 30 s ago', [0, 300], 330, true],
  ['lapsed again before it had settled', [0, 8, 12], 21, false],
])('a node that %s', (_, unwellAt, now, hasSettled) => {
  const settling = new Settling();
  for (const second of unwellAt) settling.sawUnwell('cp', second * 1000);
  expect(settling.hasSettled('cp', now * 1000)).toBe(hasSettled);
});

it('does not hold a spell that is over against the next lapse', () => {
  const settling = new Settling();
  settling.sawUnwell('cp', 0);
  settling.hasSettled('cp', 100_000);
  settling.sawUnwell('cp', 200_000);
  settling.sawUnwell('cp', 201_000);
  expect(settling.hasSettled('cp', 202_000)).toBe(true);
});
