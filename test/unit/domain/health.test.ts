import { describe, expect, it } from 'vitest';
import { healthJudge } from '../../../src/domain/health.js';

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
