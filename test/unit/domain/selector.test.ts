import { describe, expect, it } from 'vitest';
import { matchesSelector, parseSelector, selectorText } from '../../../src/domain/request/selector.js';

const labels = { zone: 'a', 'node-role.kubernetes.io/control-plane': '', cores: '16' };

describe('a label selector', () => {
  it.each([
    ['', true],
    ['zone=a', true],
    [' zone == a , !gpu ', true],
    ['zone=a,gpu', false],
    ['zone!=a', false],
    ['gpu!=yes', true],
    ['zone in (b, a),cores', true],
    ['zone notin (a,b)', false],
    ['gpu notin (a)', true],
    ['node-role.kubernetes.io/control-plane=', true],
    ['cores>8', true],
    ['cores<8', false],
    ['constructor', false],
  ])('%j is %s', (selector, expected) => {
    expect(matchesSelector(selector, labels)).toBe(expected);
  });

  it.each(['zone=a,', 'zone a', '!zone=a', 'zone in (a', 'zone=a b', 'a/b/c', 'Bad.Domain/a', 'cores>many', '=a'])(
    'refuses %j',
    (selector) => {
      expect(() => parseSelector(selector)).toThrow(SyntaxError);
    },
  );

  it('means the same in its structured form and as text', () => {
    const selector = {
      matchLabels: { zone: 'a' },
      matchExpressions: [
        { key: 'cores', operator: 'NotIn', values: ['2', '4'] },
        { key: 'gpu', operator: 'DoesNotExist' },
      ],
    };
    expect(selectorText(selector)).toBe('zone=a,cores notin (2,4),!gpu');
    expect(matchesSelector(selector, labels)).toBe(true);
    expect(matchesSelector(selector, { ...labels, cores: '4' })).toBe(false);
  });

  it('never lets a value become syntax', () => {
    const selector = { matchLabels: { zone: 'a,!gpu' } };
    expect(matchesSelector(selector, labels)).toBe(false);
    expect(() => selectorText(selector)).toThrow('"a,!gpu" is not a label value');
  });
});
