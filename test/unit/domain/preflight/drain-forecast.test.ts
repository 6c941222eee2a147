import { describe, expect, it } from 'vitest';
import { show } from '../../../../src/api/finding.js';
import {
  type Budget,
  drainedBy,
  type ForecastPod,
  forecastDrains,
} from '../../../../src/domain/preflight/drain-forecast.js';
import type { Host, Placement } from '../../../../src/domain/preflight/placement.js';
import { cluster, planFor, request } from '../planner/cluster.js';

const selector = { matchLabels: { app: 'pg' } };
const budget: Budget = { namespace: 'db', name: 'pg', selector, disruptionsAllowed: 0 };

function host(name: string, state: Partial<Host> = {}): Host {
  return { name, labels: { host: name }, taints: [], ready: true, cordoned: false, ...state };
}

function pod(state: Partial<ForecastPod> = {}, placement: Partial<Placement> = {}): ForecastPod {
  return {
    namespace: 'db',
    name: 'pg-1',
    node: 'a',
    labels: { app: 'pg' },
    controller: 'StatefulSet',
    createdAt: 0,
    mirror: false,
    finished: false,
    toleratesCordon: false,
    running: true,
    hasEmptyDir: false,
    placement: { nodeSelector: {}, affinities: [], antiAffinity: [], tolerations: [], ...placement },
    ...state,
  };
}

function forecast(pods: ForecastPod[], { hosts = [host('a'), host('b')], budgets = [], drain = {} } = {}) {
  return forecastDrains({ hosts, pods, budgets }, new Set(['a']), request({ talos: 'v1.13.9', drain }));
}

describe('the drain forecast', () => {
  it("keeps a budget's name as text in its remedy", () => {
    const name = `pg;touch\${IFS}x`;
    const findings = forecast([pod()], { budgets: [{ ...budget, name }] });
    expect(findings.map(show)).toMatchObject([{ remedy: `kubectl -n db describe pdb '${name}'` }]);
  });

  it('names a budget that allows no disruption', () => {
    expect(forecast([pod()], { budgets: [budget] })).toMatchObject([
      { reason: 'DisruptionBudget', node: 'a', message: expect.stringContaining('db/pg allows 0 disruptions') },
    ]);
  });

  it('names the guarded pods of a dead node', () => {
    const state = { hosts: [host('a', { ready: false }), host('b')], budgets: [{ ...budget, disruptionsAllowed: 1 }] };
    expect(forecast([pod()], state)[0].message).toContain('a is not Ready and holds db/pg-1');
  });

  it('names a pod that two budgets match', () => {
    const budgets = ['one', 'two'].map((name) => ({ ...budget, name, disruptionsAllowed: 1 }));
    expect(forecast([pod()], { budgets })).toMatchObject([{ reason: 'OverlappingBudgets' }]);
  });

  const onA = [{ matchExpressions: [{ key: 'host', operator: 'In', values: ['a'] }] }];
  const apart = { antiAffinity: [{ topologyKey: 'host', labelSelector: selector }] };
  const taints = [{ key: 'gpu', effect: 'NoSchedule' }];

  it.each([
    ['EmptyDirData', 'an emptyDir', [pod({ hasEmptyDir: true })], {}],
    ['UnmanagedPods', 'no controller', [pod({ controller: undefined })], {}],
    ['NowhereToGo', 'a node selector', [pod({}, { nodeSelector: { host: 'a' } })], {}],
    ['NowhereToGo', 'a local volume', [pod({}, { affinities: [onA] })], {}],
    ['NowhereToGo', 'a rival on every other node', [pod({}, apart), pod({ node: 'b' }, apart)], {}],
    ['NowhereToGo', 'only a tainted node to go to', [pod()], { taints }],
    ['NowhereToGo', 'only a cordoned node to go to', [pod()], { cordoned: true }],
  ])('reports %s for a pod with %s', (reason, _, pods, b) => {
    expect(forecast(pods, { hosts: [host('a'), host('b', b)] })).toMatchObject([{ reason, node: 'a' }]);
  });

  it.each([
    ['its budget is open', pod(), { budgets: [{ ...budget, disruptionsAllowed: 1 }] }],
    ['the budget is in another namespace', pod(), { budgets: [{ ...budget, namespace: 'web' }] }],
    ['it belongs to a DaemonSet', pod({ controller: 'DaemonSet', hasEmptyDir: true }), { budgets: [budget] }],
    ['drain.podSelector spares it', pod(), { budgets: [budget], drain: { podSelector: 'app!=pg' } }],
    [
      'it tolerates the taint',
      pod({}, { tolerations: [{ key: 'gpu', operator: 'Exists' }] }),
      { hosts: [host('a'), host('b', { taints })] },
    ],
    ['its only rival is itself', pod({}, apart), {}],
  ])('says nothing of a pod when %s', (_, one, state) => {
    expect(forecast([one], state)).toEqual([]);
  });

  it.each([
    [{ talos: 'v1.13.9' }, ['cp', 'w']],
    [{ talos: 'v1.13.9', drain: { enabled: false } }, []],
    [{ kubernetes: 'v1.34.3' }, []],
    [{ kubernetes: { version: 'v1.34.3', drain: true } }, ['cp', 'w']],
  ])('covers the nodes that %j drains', (input, names) => {
    expect([...drainedBy(planFor(cluster({ cp: {}, w: {} }), input), request(input))]).toEqual(names);
  });
});
