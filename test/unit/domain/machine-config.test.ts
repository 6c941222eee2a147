import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { Document, parse } from 'yaml';
import { MachineConfig } from '../../../src/domain/machine-config/documents.js';
import {
  IMAGE_KEYS,
  imagePatch,
  isSameConfig,
  readImages,
  setImage,
} from '../../../src/domain/machine-config/images.js';

const NEW = 'r.example:5000/kubelet:v1.34.3';

const MULTI_DOCUMENT = `version: v1alpha1 # classic
machine:
    token: s3cret
cluster:
    scheduler: { image: 'r.example/kube-scheduler:v1.33.4' }
---
apiVersion: v1alpha1
kind: SomethingNewConfig
image: !custom not/ours:v1
text: |
    ---
    kind: KubeletConfig
---
apiVersion: v1alpha1
kind: KubeletConfig
image:   r.example/kubelet:v1.33.4   # pinned
---
apiVersion: v1alpha1
kind: KubeProxyConfig
enabled: false
---
apiVersion: v1alpha1
kind: UnattendedInstallConfig
installer:
    image: r.example/installer:v1.14.0
---
`;

describe('readImages', () => {
  it('reads each image from its own document if there is one, else from the classic key', () => {
    expect(readImages(new MachineConfig(MULTI_DOCUMENT))).toEqual({
      'kube-apiserver': { image: undefined, disabled: false },
      'kube-controller-manager': { image: undefined, disabled: false },
      'kube-scheduler': { image: 'r.example/kube-scheduler:v1.33.4', disabled: false },
      'kube-proxy': { image: undefined, disabled: true },
      kubelet: { image: 'r.example/kubelet:v1.33.4', disabled: false },
      installer: { image: 'r.example/installer:v1.14.0', disabled: false },
    });
  });

  it.each([
    ['kube-proxy', 'cluster: {proxy: {disabled: true}}', true],
    ['kube-proxy', 'cluster: {proxy: {disabled: false}}', false],
    ['kube-scheduler', 'machine: {controlPlane: {scheduler: {disabled: yes}}}', true],
    ['kube-controller-manager', 'machine: {controlPlane: {controllerManager: {disabled: true}}}', true],
    ['kube-controller-manager', 'machine: {controlPlane: {scheduler: {disabled: true}}}', false],
  ] as const)('tells whether %s is switched off by %s', (key, config, disabled) => {
    expect(readImages(new MachineConfig(config))[key].disabled).toBe(disabled);
  });

  it('takes an empty image for an absent one, as Talos does', () => {
    expect(readImages(new MachineConfig('machine: {kubelet: {image: ""}}')).kubelet.image).toBeUndefined();
  });
});

describe('setImage', () => {
  it('changes one scalar among documents of unknown kinds, and every other byte stays', () => {
    expect(setImage(MULTI_DOCUMENT, 'kubelet', NEW)).toBe(MULTI_DOCUMENT.replace('r.example/kubelet:v1.33.4', NEW));
  });

  // `[old→new]` marks the one place where the text may differ.
  it.each([
    ['a plain scalar', 'machine:\n  kubelet:\n    image: [a/b:v1→NEW] # why\n'],
    ['single quotes', "machine:\n  kubelet:\n    image: '[a/b:v1→NEW]'\n"],
    ['double quotes', 'machine:\n  kubelet:\n    "image": "[a/b:v1→NEW]"\n'],
    ['a folded scalar', 'machine:\n  kubelet:\n    image: >- # why\n      [a/b:v1→NEW]\n  type: worker\n'],
    ['a tag and an unused anchor', 'machine:\n  kubelet:\n    image: &i !!str [a/b:v1→NEW]\n'],
    ['an alias', 'machine:\n  env: {A: &i a/b:v1}\n  kubelet:\n    image: [*i→NEW]\n'],
    ['a blank value', 'machine:\n  kubelet:\n    image:[→ NEW]\n  type: worker\n'],
    ['a blank value with a comment', 'machine:\n  kubelet:\n    image: [→NEW ]# why\n'],
    ['a null value', 'machine:\n  kubelet:\n    image: [~→NEW]\n'],
    ['an absent key', 'machine:\n    kubelet: # a\n[→        image: NEW\n]        # b\n        clusterDNS: []\n'],
    ['an absent parent', 'machine:\r\n[→  kubelet:\r\n    image: NEW\r\n]  type: worker\r\n'],
    ['an absent root, after a BOM', '\uFEFF[→machine:\n  kubelet:\n    image: NEW\n]version: v1alpha1\n'],
    ['a blank parent', 'machine:\n  kubelet: # none[→\n    image: NEW]\n  type: worker\n'],
    ['a blank parent on the last line', 'machine:\n  kubelet:[→\n    image: NEW]'],
    ['a null parent', 'machine:\n  kubelet: [null→{"image": "NEW"}]\n'],
    ['an empty parent', 'machine:\n  kubelet: {[→"image": "NEW"]}\n'],
    ['a flow key with no value', 'machine: {kubelet[→: {"image": "NEW"}], type: worker}\n'],
    ['JSON', '{"machine":{[→"kubelet": {"image": "NEW"}, ]"type":"worker"}}'],
    ['an aliased parent', 'machine:\n  env: &e\n    v: 1.30\n  kubelet: [*e→{"image": "NEW", "v": 1.30}]\n'],
    ['a shared sibling', 'machine:\n  env: &e {v: 1}\n  kubelet:\n[→    image: NEW\n]    extraArgs: *e\n'],
  ])('keeps the layout around %s', (_, story) => {
    const side = (group: string) => story.replace(/\[([^[\]]*)→([^\]]*)\]/, group).replace('NEW', NEW);
    expect(setImage(side('$1'), 'kubelet', NEW)).toBe(side('$2'));
  });

  it.each([
    ['ConfigNotEditable', 'machine:\n  kubelet:\n    image: &i s3cret\n  token: *i\n'],
    ['ConfigNotEditable', 'machine:\n  kubelet: &k {image: s3cret}\n  install: *k\n'],
    ['ConfigNotEditable', 'machine:\n  kubelet: s3cret\n'],
    ['ConfigNotEditable', 'machine:\n  kubelet: [s3cret]\n'],
    ['ConfigUnreadable', 'machine:\n  token: "s3cret\n  type: worker\n'],
    ['ConfigUnreadable', 'machine:\n  token: *s3cret\n'],
    ['ConfigUnreadable', 'kind: Other\ntoken: s3cret\n'],
    ['ConfigUnreadable', ''],
  ])('refuses with %s, and quotes nothing of %j', (reason, config) => {
    expect(() => setImage(config, 'kubelet', NEW)).toThrow(
      expect.objectContaining({
        severity: 'needs-person',
        finding: { reason, message: expect.not.stringContaining('s3cret') },
      }),
    );
  });

  it.each(['machine:\n  type: worker\n', 'machine:\n  install:\n', 'machine:\n  install: null\n'])(
    'adds no install section to %j',
    (config) => expect(setImage(config, 'installer', NEW)).toBe(config),
  );

  it('changes nothing else, however the config is written', () => {
    fc.assert(
      fc.property(configs, fc.constantFrom(...IMAGE_KEYS), images, (config, key, image) => {
        const edited = setImage(config, key, image);

        const [root, section] = SECTIONS[key];
        const expected = parse(config);
        const hasNoPlace = key === 'installer' && !expected[root]?.[section];
        if (!hasNoPlace) expected[root] = { ...expected[root], [section]: { ...expected[root]?.[section], image } };
        expect(parse(edited)).toEqual(expected);
        expect(removedText(config, edited)).toMatch(/^[^\s#]*$/);
        expect(/(?<!\r)\n/.test(edited) && config.includes('\r\n')).toBe(false);
        expect(setImage(edited, key, image)).toBe(edited);
      }),
      { seed: 20, numRuns: 500 },
    );
  });
});

it('writes a patch in the form that the config uses', () => {
  expect(imagePatch(MULTI_DOCUMENT, 'kube-apiserver', 'a/b')).toBe('{"cluster":{"apiServer":{"image":"a/b"}}}');
  expect(imagePatch(MULTI_DOCUMENT, 'kubelet', 'a/b')).toBe(
    '{"apiVersion":"v1alpha1","kind":"KubeletConfig","image":"a/b"}',
  );
});

it('compares configs by what they say', () => {
  expect(isSameConfig('a: 1 # why\nb: 2\n---\nkind: K\n---\n', '{"kind": "K"}\n---\n{"b": 2, "a": 1}')).toBe(true);
  expect(isSameConfig('a: 1\n---\nkind: K\n', 'a: 1\n')).toBe(false);
  expect(isSameConfig('a: [1, 2]', 'a: [2, 1]')).toBe(false);
});

const SECTIONS = {
  'kube-apiserver': ['cluster', 'apiServer'],
  'kube-controller-manager': ['cluster', 'controllerManager'],
  'kube-scheduler': ['cluster', 'scheduler'],
  'kube-proxy': ['cluster', 'proxy'],
  kubelet: ['machine', 'kubelet'],
  installer: ['machine', 'install'],
} as const;

const images = fc.constantFrom(NEW, 'a/b:v1', '[fd00::1]:5000/b:v1', 'b:v1@sha256:00ff', "it's/$&:v1", '1.30');
const someOf = (fields: Record<string, fc.Arbitrary<unknown>>) =>
  fc.option(fc.record(fields, { requiredKeys: [], noNullPrototype: true }));
const section = someOf({ before: fc.constant('# a\n\nimage: b\n\n'), image: fc.option(images), after: fc.string() });
const configs = fc
  .record({
    machine: someOf({ kubelet: section, token: fc.string(), install: section }),
    cluster: someOf({ apiServer: section, controllerManager: section, scheduler: section, proxy: section }),
    indent: fc.integer({ min: 1, max: 4 }),
    collectionStyle: fc.constantFrom('any', 'flow', 'json'),
    defaultStringType: fc.constantFrom('PLAIN', 'QUOTE_SINGLE', 'QUOTE_DOUBLE'),
    nullStr: fc.constantFrom('', '~', 'null'),
    comments: fc.boolean(),
    newline: fc.constantFrom('\n', '\r\n'),
  })
  .map(({ machine, cluster, collectionStyle, comments, newline, ...options }) => {
    const data = { version: 'v1alpha1', machine, cluster };
    if (collectionStyle === 'json') return JSON.stringify(data, null, options.indent - 1);
    const text = new Document(data).toString({ ...options, collectionStyle, defaultKeyType: 'PLAIN' });
    return (comments ? text.replaceAll(/^( *[a-zA-Z]+:) ?$/gm, '$1 # why') : text).replaceAll('\n', newline);
  });

/** What is left of `before` once all that it shares with `after` at either end is taken off. */
function removedText(before: string, after: string): string {
  let start = 0;
  while (start < before.length && before[start] === after[start]) start++;
  let end = 0;
  while (end < before.length - start && before.at(-1 - end) === after.at(-1 - end)) end++;
  return before.slice(start, before.length - end);
}
