import { expect, it } from 'vitest';
import { holdOf } from '../../../src/domain/node/disruption.js';
import { fateOf } from '../../../src/domain/node/drain.js';

const POD = { namespace: 'db', name: 'pg', labels: {}, controller: 'ReplicaSet', ready: true };
const RULES = { enabled: true, podSelector: '', emptyDirData: 'delete', isOnlyNode: false };
const BELAY = { labels: { 'app.kubernetes.io/name': 'belay' } };
const HOOK = { labels: { 'talos-belay/hook': 'noout' } };
const KEEP = { emptyDirData: 'keep' };

it.each([
  ['an ordinary pod, whenever it came', {}, {}, 'evicted'],
  ['a pod with no controller', { controller: undefined }, {}, 'stays'],
  ['one that someone has deleted', { controller: undefined, terminating: true }, {}, 'stops'],
  ["a DaemonSet's pod", { controller: 'DaemonSet' }, {}, 'ignored'],
  ['a mirror pod', { mirror: true }, {}, 'ignored'],
  ['a finished pod', { finished: true }, {}, 'ignored'],
  ['a pod that bypasses the cordon, and was there before it', { bypassesCordon: true, before: true }, {}, 'evicted'],
  ['a pod that came in spite of the cordon', { bypassesCordon: true }, {}, 'stays'],
  ['a pod that the selector spares', {}, { podSelector: 'a=b' }, 'stays'],
  ['a hook', HOOK, {}, 'finishes'],
  ['a hook that the selector spares', HOOK, { podSelector: 'a=b' }, 'finishes'],
  ['an emptyDir', { hasEmptyDir: true }, {}, 'evicted'],
  ['an emptyDir that is kept', { hasEmptyDir: true }, KEEP, 'kept'],
  ["Belay's emptyDir", { ...BELAY, hasEmptyDir: true }, KEEP, 'evicted'],
  ['Belay on the only node', BELAY, { isOnlyNode: true }, 'stays'],
  ['DNS on the only node', { namespace: 'kube-system' }, { isOnlyNode: true }, 'stays'],
  ['any other pod on the only node', {}, { isOnlyNode: true }, 'evicted'],
])('a drain, of %s', (_, facts, rules, fate) => {
  expect(fateOf({ ...POD, ...facts }, { ...RULES, ...rules }, facts.before ?? false)).toBe(fate);
});

const UNREADY = { ...POD, ready: false };

it.each([
  ['one that stays', { staying: [POD] }, {}, {}, 0],
  ['two that stay', { staying: [POD, POD] }, {}, {}, 2],
  ['one that stays beside one that is not Ready', { staying: [POD, UNREADY] }, {}, {}, 0],
  ['one that is not Ready, while it is short of pods', { staying: [UNREADY] }, {}, { releasesUnready: false }, 1],
  ['one that has not started', { staying: [{ ...UNREADY, pending: true }] }, {}, { releasesUnready: false }, 0],
  ['one that stays here and one on a node ahead', { staying: [POD] }, { staying: [POD] }, {}, 1],
  ['the same with room for both', { staying: [POD] }, { staying: [POD] }, { disruptionsAllowed: 2 }, 0],
  ['one that stays here and one to evict ahead', { staying: [POD] }, { leaving: [POD] }, {}, 1],
  ['one to evict here and one that stays ahead', { leaving: [POD] }, { staying: [POD] }, {}, 1],
  ['evictions alone, which ask for themselves', { leaving: [POD, POD] }, { leaving: [POD] }, {}, 0],
])('a budget of one disruption, for %s', (_, here, ahead, status, held) => {
  const none = { staying: [], leaving: [] };
  const budget = { namespace: 'db', name: 'pg', selector: {}, disruptionsAllowed: 1, releasesUnready: true, ...status };
  expect(holdOf(budget, { node: 'a', ...none, ...here, ahead: { ...none, ...ahead } })?.pods ?? []).toHaveLength(held);
});
