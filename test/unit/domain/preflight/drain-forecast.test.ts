import { describe, expect, it } from 'vitest';
import { drainRulesOf } from '../../../../src/api/drain.js';
import { show } from '../../../../src/api/finding.js';
import type { Budget } from '../../../../src/domain/node/disruption.js';
import {
  drainsOf,
  type ForecastPod,
  forecastDeadlocks,
  forecastDrains,
} from '../../../../src/domain/preflight/drain-forecast.js';
import type { Host, Placement } from '../../../../src/domain/preflight/placement.js';
import { cluster, planFor, request } from '../planner/cluster.js';

const selector = { matchLabels: { app: 'pg' } };
const budget: Budget = { namespace: 'db', name: 'pg', selector, disruptionsAllowed: 0, releasesUnready: true };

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
    uid: '1',
    mirror: false,
    finished: false,
    bypassesCordon: false,
    pending: false,
    ready: true,
    terminating: false,
    hasEmptyDir: false,
    placement: { nodeSelector: {}, affinities: [], antiAffinity: [], tolerations: [], ...placement },
    ...state,
  };
}

function drainsFor(drain = {}, byTalos: string[] = []) {
  const rules = drainRulesOf(request({ talos: 'v1.13.9', drain }), 2);
  return { rules, byBelay: new Set(['a', 'b']), byTalos: new Set(byTalos), rebooted: new Set(['a', 'b']) };
}

function forecast(pods: ForecastPod[], { hosts = [host('a'), host('b')], budgets = [], drain = {} } = {}) {
  return forecastDrains({ hosts, pods, budgets, webhooks: [] }, { ...drainsFor(drain), byBelay: new Set(['a']) });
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

  it.each([
    ['bypass the cordon', { bypassesCordon: true }, {}],
    ['drain.podSelector spares', {}, { podSelector: 'app!=pg' }],
  ])('names a budget that is too small for the pods that %s', (_, state, drain) => {
    const pods = [pod(state), pod({ ...state, name: 'pg-2' })];
    expect(forecast(pods, { budgets: [{ ...budget, disruptionsAllowed: 1 }], drain })).toMatchObject([
      { reason: 'DisruptionBudget', message: expect.stringContaining('db/pg-1, db/pg-2 may stay on a') },
    ]);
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
    ['drain.podSelector spares it', pod({ hasEmptyDir: true }), { drain: { podSelector: 'app!=pg' } }],
    ["its emptyDir is Belay's", pod({ hasEmptyDir: true, labels: { 'app.kubernetes.io/name': 'belay' } }), {}],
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
    const observed = cluster({ cp: {}, w: {} });
    expect([...drainsOf(planFor(observed, input), observed.nodes, request(input)).byBelay]).toEqual(names);
  });
});

describe('a webhook on Nodes', () => {
  const webhook = { name: 'gate', configuration: 'x', nodes: {}, namespace: 'db', pods: selector };
  const pinned = (node: string, state = {}) => pod({ node, ...state }, { nodeSelector: { host: node } });
  const spared = { podSelector: 'app!=pg' };

  it.each([
    ['has one pod, which cannot move', [pinned('a')], drainsFor(), {}, true],
    ['has a second pod that is not Ready', [pinned('a'), pinned('b', { ready: false })], drainsFor(), {}, true],
    ["is spared by Belay's drain but not by Talos'", [pinned('a')], drainsFor(spared, ['a']), {}, true],
    ['is spared', [pinned('a')], drainsFor(spared), {}, false],
    ['has a pod that can move', [pod()], drainsFor(), {}, false],
    ['has a pod on each of two nodes', [pinned('a'), pinned('b')], drainsFor(), {}, false],
    ['tolerates the cordon', [pinned('a', { bypassesCordon: true })], drainsFor(), {}, false],
    ['is a DaemonSet', [pinned('a', { controller: 'DaemonSet' })], drainsFor({}, ['a']), {}, false],
    ['is asked about other Nodes', [pinned('a')], drainsFor(), { nodes: { matchLabels: { host: 'b' } } }, false],
  ])('that %s', (_, pods, drains, more, isRefused) => {
    const workloads = { hosts: [host('a'), host('b')], pods, budgets: [], webhooks: [{ ...webhook, ...more }] };
    expect(forecastDeadlocks(workloads, drains)).toMatchObject(isRefused ? [{ reason: 'WebhookDeadlock' }] : []);
  });
});
