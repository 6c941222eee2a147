import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { windowAt } from '../../../src/domain/request/windows.js';

const MINUTE = 60_000;
const window = (start, minutes, timezone = 'UTC') => ({ start, duration: minutes * MINUTE, timezone });

function stateAt(windows, time) {
  const { open, changesAt } = windowAt(windows, Date.parse(`${time}Z`));
  return `${open ? 'open' : 'closed'} until ${changesAt && new Date(changesAt).toISOString().slice(0, 16)}`;
}

describe('maintenance windows', () => {
  it('are always open when there are none', () => {
    expect(windowAt([], 0)).toEqual({ open: true });
  });

  it.each([
    ['2027-01-03T01:59:59.999', 'closed until 2027-01-03T02:00'],
    ['2027-01-03T02:00:00.000', 'open until 2027-01-03T06:00'],
    ['2027-01-03T05:59:59.999', 'open until 2027-01-03T06:00'],
    ['2027-01-03T06:00:00.000', 'closed until 2027-01-10T02:00'],
  ])('include their start and exclude their end: at %s, %s', (time, state) => {
    expect(stateAt([window('0 2 * * SUN', 240)], time)).toBe(state);
  });

  it.each([
    ['0 8 1-7 * SAT', 'closed until 2027-01-09T08:00'],
    ['0 8 1-7 * +SAT', 'closed until 2027-02-06T08:00'],
  ])('take either the day or the weekday, or with a plus both: %s', (start, state) => {
    expect(stateAt([window(start, 60)], '2027-01-08T00:00')).toBe(state);
  });

  it('stay open across windows that overlap or touch', () => {
    const windows = [window('0 2 * * *', 120), window('0 3 * * *', 120), window('0 5 * * *', 60)];
    expect(stateAt(windows, '2027-01-03T02:30')).toBe('open until 2027-01-03T06:00');
    expect(stateAt([window('* 2-3 * * *', 600)], '2027-01-03T02:30')).toBe('open until 2027-01-03T13:59');
  });

  it('give an answer for windows that never close', () => {
    const { open, changesAt } = windowAt([window('* * * * *', 168 * 60)], 0);
    expect(open).toBe(true);
    expect(changesAt).toBeGreaterThanOrEqual(168 * 60 * MINUTE);
  });

  it.each([
    ['follow the local clock into summer', '0 22 * * *', '2027-03-14T12:00', 'closed until 2027-03-15T02:00'],
    ['follow it back into winter', '0 22 * * *', '2027-11-07T12:00', 'closed until 2027-11-08T03:00'],
    ['open after a start that the clock skips', '30 2 * * *', '2027-03-14T06:59', 'closed until 2027-03-14T07:00'],
    ['last their full length then', '30 2 * * *', '2027-03-14T07:30', 'open until 2027-03-14T08:00'],
    ['open the first time that an hour comes', '30 1 * * *', '2027-11-07T06:15', 'open until 2027-11-07T06:30'],
    ['and not again when it repeats', '30 1 * * *', '2027-11-07T06:30', 'closed until 2027-11-08T06:30'],
  ])('%s', (_, start, time, state) => {
    expect(stateAt([window(start, 60, 'America/New_York')], time)).toBe(state);
  });

  it('keep their state until the time that they name, around a change of the clocks', () => {
    const anyWindow = fc
      .tuple(
        fc.constantFrom('0', '30', '*/20'),
        fc.constantFrom('1', '2', '3', '0-4', '*'),
        fc.integer({ min: 1, max: 200 }),
      )
      .map(([minute, hour, minutes]) => window(`${minute} ${hour} * * *`, minutes, 'Europe/Berlin'));
    const night = fc.constantFrom(Date.parse('2027-03-27T22:00Z'), Date.parse('2027-10-30T22:00Z'));
    const property = fc.property(anyWindow, night, fc.nat(360 * MINUTE), fc.nat(999), (one, dusk, offset, share) => {
      const now = dusk + offset;
      const { open, changesAt = now } = windowAt([one], now);
      expect(changesAt).toBeGreaterThan(now);
      expect(windowAt([one], now + Math.floor(((changesAt - now) * share) / 1000)).open).toBe(open);
      expect(windowAt([one], open ? changesAt - 1 : changesAt).open).toBe(true);
    });
    fc.assert(property, { seed: 5, numRuns: 200 });
  });
});
