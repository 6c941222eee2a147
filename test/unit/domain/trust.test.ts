import { describe, expect, it } from 'vitest';
import { workOf } from '../../../src/api/stages.js';
import { MachineConfig } from '../../../src/domain/machine-config/documents.js';
import { summarise } from '../../../src/domain/planner/summary.js';
import { configuredAnnotations } from '../../../src/domain/trust/annotations.js';
import { installerRefusal, loweringRefusal } from '../../../src/domain/trust/images.js';
import { needsBeyond } from '../../../src/domain/trust/plan.js';
import { Trust } from '../../../src/domain/trust/trust.js';
import { cluster, node, planFor, request } from './planner/cluster.js';

const FOREIGN = 'registry.example/foreign/os';
const MIRROR = 'mirror.example/siderolabs/installer';
const SCHEMATIC = 'a'.repeat(64);
const IMAGE = 'talos-belay/image';
const TALOS = { talos: 'v1.13.9' };
const HOOKS = { hooks: { afterRun: [{ name: 'greet', image: 'greet' }] } };

const reasons = ({ problems }) => problems.map(({ reason }) => reason);
const imagesIn = ({ stages }) => stages.flatMap((stage) => workOf(stage).steps.map(({ image }) => image));
const configuring = (images: object) => {
  const given = Object.entries(images).map(([key, image]) => [key, { image, disabled: false }]);
  return { images: { ...node('cp').machine.images, ...Object.fromEntries(given) } };
};

describe('a worker that trusts nobody', () => {
  const needs = (observation, input, trust = Trust.NOBODY) =>
    needsBeyond(trust, observation, request(input), { skipped: [] }, planFor(observation, input)).map(
      ({ what }) => what,
    );

  it.each([
    ['versions alone', {}, { ...TALOS, kubernetes: 'v1.34.3' }],
    ["the stock installer's move to the Factory", { talos: 'v1.13.9' }, { talos: 'v1.14.0' }],
    [
      'the schematic that runs',
      { system: { schematic: SCHEMATIC } },
      { talos: { version: 'v1.13.9', schematic: SCHEMATIC } },
    ],
    [
      'the mirror in the config',
      { system: configuring({ installer: `${MIRROR}:v1.0.0` }) },
      { talos: { version: 'v1.13.9', image: MIRROR } },
    ],
    [
      "a component's own repository",
      { system: configuring({ kubelet: `${FOREIGN}:v1.33.4-fat` }) },
      { kubernetes: 'v1.34.3' },
    ],
    [
      'an annotation that the config sets',
      { annotations: { [IMAGE]: `${FOREIGN}:v1.13.9@sha256:${SCHEMATIC}` } },
      TALOS,
    ],
    ['a permission that is not needed', {}, { ...TALOS, allow: ['downgrade', 'quorum-loss', 'node-annotations'] }],
    ['hooks with nothing to run around', { talos: 'v1.13.9' }, { ...TALOS, ...HOOKS }],
  ])('serves %s', (_, spec, input) => {
    const observation = cluster({ cp: {} }, spec);
    expect([planFor(observation, input).problems, needs(observation, input)]).toEqual([[], []]);
  });

  it.each([
    [{ talos: { version: 'v1.13.9', image: FOREIGN } }, `Running ${FOREIGN} on cp-1, cp-2`],
    [{ talos: { version: 'v1.13.9', schematic: SCHEMATIC } }, `/${SCHEMATIC} on cp-1, cp-2`],
    [{ kubernetes: { version: 'v1.33.5', imageRepository: 'r.example/k' } }, 'r.example/k/kube-apiserver'],
    [{ ...TALOS, allow: ['quorum-loss', 'downgrade'] }, 'allow: [quorum-loss]'],
    [{ ...TALOS, ...HOOKS }, 'hooks (greet)'],
  ])('does not serve %j, which a command serves for itself alone', (input, need) => {
    const observation = cluster({ 'cp-1': {}, 'cp-2': {} });
    expect(needs(observation, input)[0]).toContain(need);
    expect(needs(observation, input, Trust.only(request(TALOS)))[0]).toContain(need);
    expect(needs(observation, input, Trust.only(request(input)))).toEqual([]);
  });
});

describe("a command's own worker", () => {
  const own = { talos: 'v1.13.5', allow: ['downgrade', 'node-annotations'], ...HOOKS };
  const trust = Trust.only(request(own));

  it('lends its permissions to no other target', () => {
    const observation = cluster({ cp: {} }, { talos: 'v1.13.9' });
    const other = { ...own, talos: 'v1.13.1' };
    const needs = needsBeyond(trust, observation, request(other), { skipped: [] }, planFor(observation, other));
    expect(needs).toMatchObject([{ what: 'allow: [downgrade]' }]);

    const lowering = (version) =>
      loweringRefusal(trust, { node: 'cp', image: `os:${version}`, running: 'v1.13.9', goal: own.talos });
    expect(['v1.13.5', 'v1.13.1'].map((version) => lowering(version)?.reason)).toEqual([undefined, 'NotTrusted']);
  });

  it('installs nothing on the word of a claim, which any workflow can have it write', () => {
    const image = `${FOREIGN}:v1.13.5`;
    expect(installerRefusal(trust, node('cp', { claim: { image } }), image)).toMatchObject({ reason: 'NotTrusted' });
  });

  it('tells its hooks only names and versions', () => {
    const [hook] = request(own).hooks.afterRun;
    const told = [['w-1.example', 'v1.13.5+k7', undefined], ['w-1; reboot']];
    expect(told.map((words) => trust.mayRun(hook, words))).toEqual([true, false]);
  });
});

describe("a Node's annotation", () => {
  const annotated = (annotations: object, configured = {}) =>
    cluster({ cp: { annotations, system: { annotations: configured } } });

  it.each([
    [
      'is refused, and kept out of the plan',
      { [IMAGE]: FOREIGN },
      {},
      ['AnnotationNotTrusted'],
      'ghcr.io/siderolabs/installer',
    ],
    ['does not outrank the config', { [IMAGE]: FOREIGN }, { [IMAGE]: MIRROR }, ['AnnotationNotTrusted'], MIRROR],
    ['cannot be taken off to get round the config', {}, { [IMAGE]: MIRROR }, [], MIRROR],
    [
      'is no problem if it changes nothing',
      { 'talos-belay/version': '1.13.9' },
      {},
      [],
      'ghcr.io/siderolabs/installer',
    ],
  ])('%s', (_, annotations, configured, problems, repository) => {
    const plan = planFor(annotated(annotations, configured), TALOS);
    expect([reasons(plan), imagesIn(plan)]).toEqual([problems, [`${repository}:v1.13.9`]]);
  });

  it('counts under allow', () => {
    const plan = planFor(annotated({ [IMAGE]: FOREIGN }), { ...TALOS, allow: ['node-annotations'] });
    expect([reasons(plan), imagesIn(plan)]).toEqual([[], [`${FOREIGN}:v1.13.9`]]);
  });

  it.each([
    `machine:\n  nodeAnnotations: {${IMAGE}: ${FOREIGN}, other: x}`,
    `machine: {}\n---\napiVersion: v1alpha1\nkind: KubeNodeConfig\nannotations: {${IMAGE}: ${FOREIGN}}`,
  ])('is read from %j', (text) => {
    expect(configuredAnnotations(new MachineConfig(text))).toEqual({ [IMAGE]: FOREIGN });
  });
});

describe('a claim', () => {
  const claimed = (image: string) => {
    const claim = { purpose: 'talos', image, version: 'v1.13.9', bootId: 'old', sent: { api: 'lifecycle' } };
    return cluster({ cp: { claim, bootId: 'new' } }, { talos: 'v1.13.9' });
  };

  it.each([
    ['its own repository', 'ghcr.io/siderolabs/installer:v1.13.9', TALOS, {}, true],
    ['a digest', `ghcr.io/siderolabs/installer:v1.13.9@sha256:${SCHEMATIC}`, TALOS, {}, false],
    ['another repository', `${FOREIGN}:v1.13.9`, TALOS, {}, false],
    ['another repository, whatever the request is for', `${FOREIGN}:v1.13.9`, { kubernetes: 'v1.34.3' }, {}, false],
    [
      'the repository of the request',
      `${FOREIGN}:v1.13.9`,
      { talos: { version: 'v1.13.9', image: FOREIGN } },
      {},
      true,
    ],
    ['what is allowed', `${FOREIGN}:v1.13.9`, { ...TALOS, allow: ['node-annotations'] }, {}, true],
    ['what the run chose itself', `${FOREIGN}:v1.13.9`, TALOS, { installing: [`${FOREIGN}:v1.13.9`] }, true],
  ])('that names %s', (_, image, input, limits, isBelieved) => {
    const plan = planFor(claimed(image), input, limits);
    const { claims } = summarise(plan, claimed(image), {
      request: request(input),
      limits: { skipped: [] },
      scope: 'path',
    });
    expect([reasons(plan), claims.length]).toEqual(isBelieved ? [[], 1] : [['ClaimNotTrusted'], 0]);
  });
});

it('takes no repository from a mirror pod or a DaemonSet', () => {
  const pods = { ...node('cp').pods, 'kube-scheduler': { image: `${FOREIGN}:v1.33.4`, ready: true } };
  const system = configuring({ 'kube-scheduler': undefined, 'kube-proxy': undefined });
  const observation = { ...cluster({ cp: { pods, system } }), proxyImage: `${FOREIGN}:v1.33.4` };
  const images = imagesIn(planFor(observation, { kubernetes: 'v1.33.5' }));
  expect(images).toEqual(
    expect.arrayContaining(['kube-scheduler', 'kube-proxy'].map((name) => `registry.k8s.io/${name}:v1.33.5`)),
  );
});
