import { describe, expect, it } from 'vitest';
import { cluster, path, planFor } from './cluster.js';

const etcd = (version: string, storageVersion?: string) => ({ etcd: { version, storageVersion } });
const pinned = (tag: string, running = tag) => ({ ...etcd(running), system: { etcdPin: `r.example/etcd:${tag}` } });

function planOf(talos: string, target: string, cp = {}, more = {}) {
  const observed = cluster({ cp, w: {}, ...more }, { talos, kubernetes: 'v1.32.4' });
  return planFor(observed, { talos: target, allow: ['downgrade', 'quorum-loss'] });
}

describe('on the way to a new minor of etcd', () => {
  it.each([
    ['v1.10.5', 'v1.11.6', {}, ['talos v1.10.9: cp', 'talos v1.11.6: cp w']],
    ['v1.10.9', 'v1.11.6', {}, ['talos v1.11.6: cp w']],
    ['v1.9.6', 'v1.11.6', {}, ['talos v1.10.9: cp w', 'talos v1.11.6: cp w']],
    ['v1.13.0', 'v1.14.0', {}, ['talos v1.13.9: cp', 'talos v1.14.0: cp w']],
    ['v1.13.5', 'v1.14.0', {}, ['talos v1.14.0: cp w']],
    ['v1.11.0', 'v1.12.6', {}, ['talos v1.12.6: cp w']],
    ['v1.10.5', 'v1.11.6', pinned('v3.5.21'), ['talos v1.11.6: cp w']],
    ['v1.10.5', 'v1.11.6', etcd('v3.5.26'), ['talos v1.11.6: cp w']],
  ])('goes from %s to %s with %j', (talos, target, cp, stages) => {
    const plan = planOf(talos, target, cp);
    expect([plan.problems, path(plan)]).toEqual([[], stages]);
  });

  it('says why it stops', () => {
    expect(planOf('v1.10.5', 'v1.11.6').warnings).toMatchObject([
      { reason: 'EtcdStop', message: expect.stringMatching(/v1.10.9 for cp, because etcd must run v3.5.26/) },
    ]);
  });

  it.each([
    ['a pin was taken out since the boot', 'v1.13.5', 'v1.14.0', etcd('v3.5.21'), {}, 'cp'],
    ['a pin was raised too far since the boot', 'v1.12.6', 'v1.13.9', pinned('v3.6.11', 'v3.5.21'), {}, 'cp'],
    ['a member is held', 'v1.10.5', 'v1.11.6', {}, { 'cp-2': { annotations: { 'talos-belay/hold': '' } } }, 'cp-2'],
  ])('refuses when %s, and no stop helps', (_, talos, target, cp, more, node) => {
    expect(planOf(talos, target, cp, more).problems).toMatchObject([{ reason: 'EtcdTooOld', node }]);
  });
});

describe('on the way back', () => {
  it.each([
    ['v1.14.0', 'v1.13.9', {}, /^(?!.*pin).*etcd v3.6.12 .* v3.7.1.*talosctl etcd downgrade, to 3.6.*nodes.selector/],
    ['v1.11.6', 'v1.10.9', {}, /pin cluster.etcd.image to v3.6.5/],
    ['v1.13.9', 'v1.13.8', pinned('v3.5.26', 'v3.6.12'), /etcd v3.5.26 .* v3.6.12/],
  ])('refuses to lower the minor of etcd from %s to %s with %j, and names the ways out', (talos, target, cp, ways) => {
    expect(planOf(talos, target, cp).problems).toMatchObject([
      { reason: 'EtcdDowngrade', node: 'cp', message: expect.stringMatching(ways) },
    ]);
  });

  it.each([
    ['etcd is pinned', 'v1.11.6', 'v1.10.9', pinned('v3.6.5')],
    ["etcd's data has been taken back", 'v1.14.0', 'v1.13.9', etcd('v3.7.1', 'v3.6.0')],
    ['only the patch of etcd falls', 'v1.13.9', 'v1.12.6', {}],
    ['the control plane stays', 'v1.14.0', 'v1.13.9', { annotations: { 'talos-belay/hold': '' } }],
  ])('goes ahead when %s', (_, talos, target, cp) => {
    expect(planOf(talos, target, cp)).toMatchObject({ problems: [], stages: [{ to: target }] });
  });
});

it.each([
  ['too new', 'v1.14.0', 'v1.13.9', pinned('3.7.1', 'v3.7.1')],
  [
    'too old, and named by its digest',
    'v1.13.9',
    'v1.14.0',
    { ...etcd('v3.5.26'), system: { etcdPin: 'e@sha256:0f' } },
  ],
])('refuses a pinned etcd that is %s for the target', (_, talos, target, cp) => {
  expect(planOf(talos, target, cp).problems).toMatchObject([{ reason: 'EtcdUnsupported', node: 'cp' }]);
});

it('does not guess the version of a member that answers without one', () => {
  expect(planOf('v1.12.6', 'v1.13.9', etcd(undefined)).problems).toMatchObject([
    { reason: 'FactUnreadable', message: expect.stringContaining('version of etcd on cp') },
  ]);
});
