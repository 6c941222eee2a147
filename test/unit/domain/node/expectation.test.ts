import { expect, it } from 'vitest';
import { allowsStep, driftOf, pinsOf } from '../../../../src/domain/node/expectation.js';
import { runUndoneOn } from '../../../../src/domain/node/last-upgrade.js';

const NODE = { name: 'w-1', labels: {}, annotations: {} };
const STEP = { node: { name: 'w-1', role: 'worker' }, part: 'talos', version: 'v1.13.9', image: 'i:v1.13.9' };
const INTENT = { ...STEP, from: 'v1.13.8', pins: pinsOf(NODE), selector: '', mayLower: false };
const FOUND = { version: 'v1.13.8', role: 'worker', bootId: 'old' };
const HELD = { annotations: { 'talos-belay/hold': 'true' } };
const sent = (image: string, purpose = 'talos') => ({ claim: { purpose, image, bootId: 'old', sent: {} } });

it.each([
  ['is as planned', {}, {}, {}, true],
  ['runs another version', {}, {}, { version: 'v1.13.7' }, false],
  ['runs the target already', { from: undefined }, {}, { version: 'v1.13.9' }, false],
  ['has another schematic', { build: '' }, {}, { schematic: 'gpu' }, false],
  ['has another repository', { part: 'kubelet', build: 'a/k:v1.13.8' }, {}, { image: 'b/k:v1.13.8' }, false],
  ['has another role', {}, {}, { role: 'controlplane' }, false],
  ['is held', {}, HELD, {}, false],
  ['is held, for a part that a hold does not cover', { part: 'kube-proxy' }, HELD, {}, true],
  ['has been pinned', {}, { annotations: { 'tuppr.home-operations.com/version': 'v1.13.8' } }, {}, false],
  ['has a pin that cannot be read', {}, { annotations: { 'talos-belay/image': '???' } }, {}, false],
  ['has some other annotation', {}, { annotations: { note: 'x' } }, {}, true],
  ['is not selected', { selector: 'zone=b' }, {}, {}, false],
  ['would be lowered', { from: 'v1.13.10' }, {}, { version: 'v1.13.10' }, false],
  ['would be lowered on request', { from: 'v1.13.10', mayLower: true }, {}, { version: 'v1.13.10' }, true],
  ['is armed with this image, and not selected', { selector: 'zone=b' }, sent(STEP.image), {}, true],
  ['is armed with this image, and held', {}, { ...sent(STEP.image), ...HELD }, {}, false],
  ['has booted since it was sent this image', {}, sent(STEP.image), { bootId: 'new' }, false],
  ['is armed with another image', {}, sent('other'), {}, false],
  ['has booted since it was sent another image', {}, sent('other'), { bootId: 'new' }, true],
  ['has an unverified kubelet', {}, sent('other', 'kubelet'), {}, false],
  ['has failed on this image', {}, { claim: { image: STEP.image, failed: {} } }, {}, false],
  ['has failed on another image', {}, { claim: { image: 'other', failed: {} } }, {}, true],
])('a step on a node that %s', (_, intent, node, found, isAllowed) => {
  expect(allowsStep({ ...INTENT, ...intent }, { ...NODE, ...node }, { ...FOUND, ...found })).toBe(isAllowed);
});

it.each([
  ['v1.13.8', 'v1.13.9', 'v1.13.9', undefined],
  ['v1.13.8', 'v1.13.9', 'v1.13.8', 'back'],
  ['v1.13.8', 'v1.13.9', 'v1.12.6', 'back'],
  ['v1.13.8', 'v1.13.9', 'v1.13.10', 'past'],
  ['v1.13.8', 'v1.13.9', 'v1.13.9-custom', 'back'],
  ['v1.13.9', 'v1.13.8', 'v1.13.9', 'back'],
  ['v1.13.9', 'v1.13.8', 'v1.13.7', 'past'],
  [undefined, 'v1.13.9', 'v1.14.0', 'past'],
  ['v1.13.8', 'v1.13.9', undefined, 'back'],
])('the drift of a change from %s to %s, now at %s', (from, version, now, drift) => {
  expect(driftOf({ from, version }, { version: now })).toBe(drift);
});

const NOTE = {
  format: 1,
  run: 'r',
  from: { version: 'v1.13.8' },
  to: { version: 'v1.13.9' },
  startedAt: '',
  sentAt: '',
};

it.each([
  ['is verified', JSON.stringify({ ...NOTE, verifiedAt: 'now' }), 'r'],
  ['is not verified', JSON.stringify(NOTE), undefined],
  ['has another format', JSON.stringify({ ...NOTE, verifiedAt: 'now', format: 2 }), undefined],
  ['names no version', JSON.stringify({ ...NOTE, verifiedAt: 'now', to: { version: 'x' } }), undefined],
  ['is no JSON', '{', undefined],
])('a node on its old version, whose note of its last upgrade %s', (_, text, run) => {
  expect(runUndoneOn({ annotations: { 'talos-belay/last-upgrade': text }, talos: 'v1.13.8' })).toBe(run);
});

it.each([
  ['a'.repeat(64), 'r'],
  ['b'.repeat(64), undefined],
])('a node that was given another schematic at the same version, and runs %s', (running, run) => {
  const to = { version: 'v1.13.8', installer: `factory.talos.dev/metal-installer/${'b'.repeat(64)}:v1.13.8` };
  const note = JSON.stringify({ ...NOTE, to, verifiedAt: 'now' });
  const annotations = { 'talos-belay/last-upgrade': note, 'extensions.talos.dev/schematic': running };
  expect(runUndoneOn({ annotations, talos: 'v1.13.8' })).toBe(run);
});
