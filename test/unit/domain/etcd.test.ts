import { expect, it } from 'vitest';
import { etcdGate } from '../../../src/domain/node/etcd.js';

/** Healthy members, of which the last has the given view. */
function members(count: number, last: object | null = {}) {
  const memberIds = Array.from({ length: count }, (_, index) => `id${index + 1}`);
  const healthy = {
    leaderId: 'id1',
    appliedIndex: 9_000,
    learner: false,
    errors: [],
    alarms: [],
    serviceHealthy: true,
  };
  return memberIds.map((memberId, index) => ({
    node: { name: `cp-${index + 1}`, role: 'controlplane', address: `10.0.0.${index + 1}` },
    view:
      index < count - 1 ? { ...healthy, memberId, memberIds } : last && { ...healthy, memberId, memberIds, ...last },
  }));
}

it.each([1, 3, 5])('lets one of %i healthy members go down', (count) => {
  expect(etcdGate(members(count), false)).toEqual([]);
});

it('lets one of two go down only with consent, and only while both are healthy', () => {
  expect(etcdGate(members(2), false)).toMatchObject([{ reason: 'QuorumLoss' }]);
  expect(etcdGate(members(2), true)).toEqual([]);
  expect(etcdGate(members(2, null), true)).toMatchObject([{ reason: 'EtcdUnhealthy' }]);
});

it.each([
  [null, 'does not answer'],
  [{ errors: ['no leader'] }, 'reports no leader'],
  [{ alarms: ['NOSPACE'] }, 'reports the alarm NOSPACE'],
  [{ learner: true }, 'is still a learner'],
  [{ leaderId: undefined }, 'has no leader'],
  [{ serviceHealthy: false }, 'is not healthy'],
  [{ leaderId: 'id2' }, 'disagrees about who leads'],
  [{ appliedIndex: 10 }, 'is still catching up'],
  [{ memberIds: ['id1', 'id2', 'id3', 'id9'] }, 'lists the member id9, which is on no control plane'],
  [{ memberIds: ['id1', 'id3'] }, 'does not list every control plane as a member'],
])('holds every control plane while a member has %j', (view, fault) => {
  expect(etcdGate(members(3, view), true)).toMatchObject([{ message: `The etcd member on cp-3 ${fault}.` }]);
});
