import { describe, expect, it } from 'vitest';
import type { Observation } from '../../../../src/domain/observation.js';
import { bound } from '../../../../src/domain/preflight/bound.js';
import { cautions } from '../../../../src/domain/preflight/cautions.js';
import { judgeHealth } from '../../../../src/domain/preflight/health.js';
import type { RequestInput } from '../../../../src/domain/request/request.js';
import { cluster, planFor, request } from '../planner/cluster.js';

function reasons(observed: Observation, input: RequestInput = { talos: 'v1.13.9' }) {
  return cautions(observed.nodes, planFor(observed, input), request(input)).map(({ reason }) => reason);
}

describe('cautions', () => {
  const talos = 'v1.13.9';

  it.each([
    ['one node', cluster({ cp: {} }), { talos }, true],
    ['drain.enabled: false', cluster({ cp: {}, w: {} }), { talos, drain: { enabled: false } }, true],
    ['a podSelector', cluster({ cp: {}, w: {} }), { talos, drain: { podSelector: 'a=b' } }, true],
    ['a full drain', cluster({ cp: {}, w: {} }), { talos }, false],
    ['talos.stage', cluster({ cp: {} }), { talos: { version: talos, stage: true } }, false],
    ['the newer API', cluster({ cp: { talos: 'v1.13.2' } }), { talos }, false],
  ])("judges Talos' own drain with %s", (_, observed, input, isWarned) => {
    expect(reasons(observed, input)).toEqual(isWarned ? ['LegacyDrain'] : []);
  });

  it.each([
    [
      'v1.13.5',
      { kernelArgs: { source: 'config', configured: ['iommu'], inEffect: [] } },
      'LegacyUpgrade',
      /cp, w .*\(iommu\)/,
    ],
    ['v1.9.2', {}, 'StagedUpgrade', /cp, w, .*never finishes its own drain/],
  ])('says why it changes the call from %s', (running, system, reason, why) => {
    const observed = cluster({ cp: {}, w: {} }, { talos: running, kubernetes: 'v1.32.4', system });
    const plan = planFor(observed, { talos });
    expect(plan.problems).toEqual([]);
    expect(cautions(observed.nodes, plan, request({ talos }))).toEqual([
      { reason, message: expect.stringMatching(why) },
    ]);
  });

  it.each([
    ['the only node is drained', cluster({ cp: {} }), { singleNode: true }],
    ['emptyDir data is kept on a node that is not drained', cluster({ cp: {} }), { emptyDirData: 'keep' }],
    ['spared pods keep their emptyDir data', cluster({ cp: {}, w: {} }), { emptyDirData: 'keep', podSelector: 'a=b' }],
  ])('stages the legacy call where %s', (_, observed, drain) => {
    expect(reasons(observed, { talos, drain })).toEqual(['StagedUpgrade']);
  });

  it("warns of Talos' own drain where kernel arguments need the legacy call", () => {
    const system = { kernelArgs: { source: 'config', configured: ['iommu'], inEffect: ['iommu'] } };
    expect(reasons(cluster({ cp: { talos: 'v1.13.5', system } }))).toEqual(['LegacyUpgrade', 'LegacyDrain']);
  });

  it('announces that absent images will be pinned', () => {
    const observed = cluster({ cp: {}, w: {} });
    observed.nodes[1].machine.images.kubelet.image = undefined;
    expect(reasons(observed)).toEqual(['ImagesWillBePinned']);
  });

  it('warns of a pending config only on a node that the plan touches', () => {
    const observed = cluster({ cp: {}, w: { system: { hasPendingConfig: true } } });
    expect(reasons(observed)).toEqual(['ConfigPending']);
    expect(reasons(observed, { talos: 'v1.12.6' })).toEqual([]);
  });
});

describe("the cluster's health", () => {
  it('only warns of a dead worker', () => {
    expect(judgeHealth(cluster({ cp: {}, w: { down: true } }).nodes, [])).toMatchObject({
      problems: [],
      warnings: [{ reason: 'Unreachable', node: 'w' }],
    });
  });

  it('refuses a dead control plane, unless a run left a claim to adopt', () => {
    const { nodes } = cluster({ 'cp-1': {}, 'cp-2': { down: true } });
    const etcd = [{ node: nodes[1] }];
    expect(judgeHealth(nodes, etcd).problems).toMatchObject([{ reason: 'ControlPlaneUnreachable', node: 'cp-2' }]);
    Object.assign(nodes[1], { claim: { purpose: 'talos' } });
    expect(judgeHealth(nodes, etcd)).toEqual({ warnings: [expect.objectContaining({ node: 'cp-2' })] });
  });
});

it('caps the findings of a large cluster, and keeps every reason', () => {
  const many = Array.from({ length: 1_000 }, (_, index) => ({ reason: 'Many', message: `w-${index}` }));
  const kept = bound([...many, { reason: 'Rare', message: 'once' }]);
  expect(kept).toHaveLength(101);
  expect(kept.slice(-2).map(({ message }) => message)).toEqual(['And 901 more like this.', 'once']);
});
