import { describe, expect, it } from 'vitest';
import { expressionFault, healthJudge } from '../../../src/domain/health.js';

const deployment = {
  metadata: { labels: { constructor: 'x' } },
  spec: { replicas: 3, paused: null },
  status: { readyReplicas: 2, load: 0.5, conditions: [{ type: 'Available', status: 'True' }] },
};

describe('a health expression', () => {
  it.each([
    ['status.conditions.exists(c, c.type == "Available" && c.status == "True")', 'true'],
    ['status.conditions.filter(c, c.type == "Available").all(c, c.status in ["False"])', 'false'],
    ['status.readyReplicas >= object.spec.replicas - 1', 'true'],
    ['status.load < 1 && status.readyReplicas > 1.5', 'true'],
    ['has(status.updatedReplicas) && status.updatedReplicas > 0', 'false'],
    ['status.?updatedReplicas.orValue(0) == 0', 'true'],
    ['"constructor" in object.metadata.labels && object.spec.paused == null', 'true'],
    ['status.readyReplicas', 'error'],
  ])('%s is %s', (expr, kind) => {
    expect(healthJudge(expr)(deployment).kind).toBe(kind);
  });

  // These verdicts are those of cel-go v0.32.0.
  it.each([
    ['has(status.conditions[0].type)', 'true'],
    ['has(status.conditions[0].reason)', 'false'],
    ['has(status.conditions[1].type)', 'error'],
    ['status.conditions.all(c, has([c][0].type) && (c.type).matches("^[[:upper:]]"))', 'true'],
    ['matches(status.conditions[0].type, r"(?i)^avail\\pL+\\z")', 'true'],
    ['"has(a[0].b)".matches(r"^\\Qhas(a[\\E")', 'true'],
    ['"a".matches("(?=a)")', 'error'],
    ['int(timestamp("1970-01-01T02:00:10.123456789+02:00")) == 10', 'true'],
    ['int(duration("1s")) == 1000000000 && int(3u) == 3 && int("-3") == -3', 'true'],
    ['int("") == 0', 'error'],
    ['string(timestamp(timestamp(60))) == "1970-01-01T00:01:00Z"', 'true'],
    ['string(duration(duration("90m"))) == "5400s" && duration("0") == duration("0s")', 'true'],
    ['timestamp("1 January 2027 00:00 UTC") > timestamp(0)', 'error'],
    ['timestamp(0).getHours("-03:30") == 20 && timestamp(0).getHours("Asia/Tokyo") == 9', 'true'],
  ])('%s is %s, as in cel-go', (expr, kind) => {
    expect(expressionFault(expr)).toBeUndefined();
    expect(healthJudge(expr)(deployment).kind).toBe(kind);
  });

  it('names a pattern that is not RE2', () => {
    expect(healthJudge('true && "a".matches("(?=a)")')({})).toEqual({
      kind: 'error',
      cause: expect.stringMatching(/^invalid RE2 pattern in "\\"a\\".matches/),
    });
  });

  it('sees an empty status where an object has none', () => {
    expect(healthJudge('size(status) == 0')({})).toEqual({ kind: 'true' });
  });

  it('names a missing field', () => {
    expect(healthJudge('status.phase == "Ready"')(deployment)).toEqual({
      kind: 'error',
      cause: 'there is no field phase (test for it with has())',
    });
  });

  it.each(['object[object.data.token]', 'int(object.data.token) > 0', '"a".matches(object.data.token + "(")'])(
    "never quotes the object's values: %s",
    (expr) => {
      const verdict = healthJudge(expr)({ data: { token: 'aHVudGVyMg' } });
      expect(verdict.kind).toBe('error');
      expect(JSON.stringify(verdict)).not.toContain('aHVudGVyMg');
    },
  );
});
