import { describe, expect, it } from 'vitest';
import { chooseInstaller } from '../../../src/domain/installer/choice.js';
import { EMPTY_SCHEMATIC } from '../../../src/domain/installer/names.js';
import { readOverrides } from '../../../src/domain/installer/overrides.js';
import type { System } from '../../../src/domain/observation.js';

const [OWN, OTHER] = ['a'.repeat(64), 'b'.repeat(64)];
const STOCK = 'ghcr.io/siderolabs/installer';
const FACTORY = 'factory.talos.dev';
const TUPPR = 'tuppr.home-operations.com';

interface Case extends Partial<System> {
  configured?: string;
  request?: { image?: string; schematic?: string };
  annotations?: Record<string, string>;
  to?: string;
}

function choose({ configured, request = {}, annotations = {}, to = 'v1.13.9', ...system }: Case) {
  const { overrides } = readOverrides({ name: 'w', annotations });
  const kernelArgs = { source: 'config', configured: [], inEffect: [] };
  const running = { platform: 'metal', secureBoot: false, kernelArgs, extensions: [], ...system };
  return chooseInstaller(running, configured && `${configured}:v1.9.0`, { request, overrides }, to);
}

const custom = { schematic: OWN, extensions: ['zfs'] };
/** Its command line, and so its platform, comes from the image. */
const cloudUki = { platform: 'hcloud', kernelArgs: { source: 'image', configured: [], inEffect: [] } };
const board = { schematic: OWN, overlay: 'rpi_generic' };

describe("a node's installer", () => {
  it.each<[string, Case, string]>([
    ['stays the stock one on a stock node', { configured: STOCK }, STOCK],
    [
      'follows the running schematic, not a stock config',
      { ...custom, configured: STOCK },
      `${FACTORY}/metal-installer/${OWN}`,
    ],
    [
      'follows the schematic and platform with no config',
      { ...custom, platform: 'nocloud' },
      `${FACTORY}/nocloud-installer/${OWN}`,
    ],
    [
      'comes from the factory that built the schematic',
      { ...custom, factory: 'f.example:8443' },
      `f.example:8443/metal-installer/${OWN}`,
    ],
    ['keeps Secure Boot', { ...custom, secureBoot: true }, `${FACTORY}/metal-installer-secureboot/${OWN}`],
    [
      'keeps Secure Boot at a private factory',
      { ...custom, secureBoot: true, configured: `f.example/installer/${OWN}` },
      `f.example/installer-secureboot/${OWN}`,
    ],
    [
      'changes only the tag of a private copy',
      { ...custom, configured: `registry.example:5000/talos/${OWN}` },
      `registry.example:5000/talos/${OWN}`,
    ],
    [
      'keeps a mirror of the stock installer',
      { configured: 'registry.example/installer' },
      'registry.example/installer',
    ],
    [
      "uses the factory's empty schematic for 1.14",
      { configured: STOCK, to: 'v1.14.0' },
      `${FACTORY}/metal-installer/${EMPTY_SCHEMATIC}`,
    ],
    ['stays the stock one where GRUB keeps the platform', { platform: 'hcloud', configured: STOCK }, STOCK],
    [
      'leaves the stock one where it would make the node metal',
      { ...cloudUki, configured: STOCK },
      `${FACTORY}/hcloud-installer/${EMPTY_SCHEMATIC}`,
    ],
    [
      "corrects the platform of a private factory's",
      { ...custom, platform: 'hcloud', configured: `f.example/metal-installer/${OWN}` },
      `f.example/hcloud-installer/${OWN}`,
    ],
    [
      "adds the platform to a private factory's where it counts",
      { ...custom, ...cloudUki, configured: `f.example/installer/${OWN}` },
      `f.example/hcloud-installer/${OWN}`,
    ],
    [
      'may be a private one whose name only looks like a platform',
      { ...cloudUki, request: { image: 'registry.example/board-installer' } },
      'registry.example/board-installer',
    ],
    ["keeps a board's schematic", { ...board, configured: STOCK }, `${FACTORY}/metal-installer/${OWN}`],
    ['names no platform before 1.10', { ...custom, to: 'v1.9.6' }, `${FACTORY}/installer/${OWN}`],
    [
      'takes a requested schematic',
      { ...custom, request: { schematic: OTHER } },
      `${FACTORY}/metal-installer/${OTHER}`,
    ],
    [
      'takes a requested repository',
      { request: { image: 'registry.example:5000/installer' } },
      'registry.example:5000/installer',
    ],
    [
      'takes the annotation over the request',
      { request: { image: STOCK }, annotations: { 'talos-belay/image': 'a.example/own' } },
      'a.example/own',
    ],
    [
      "joins tuppr's factory-url and the running schematic",
      { ...custom, annotations: { [`${TUPPR}/factory-url`]: 'f.example/installer/' } },
      `f.example/installer/${OWN}`,
    ],
    [
      "takes tuppr's schematic",
      { ...custom, annotations: { [`${TUPPR}/factory-url`]: 'f.example/installer', [`${TUPPR}/schematic`]: OTHER } },
      `f.example/installer/${OTHER}`,
    ],
  ])('%s', (_, state, repository) => {
    expect(choose(state)).toEqual({
      ok: true,
      image: `${repository}:${state.to ?? 'v1.13.9'}`,
      schematic: /[0-9a-f]{64}$/.exec(repository)?.[0],
    });
  });

  it.each<[string, Case, string]>([
    [
      'a plain image for Secure Boot',
      { secureBoot: true, request: { image: `${FACTORY}/metal-installer/${OWN}` } },
      'WrongInstallerFlavour',
    ],
    [
      'a Secure Boot image for a plain node',
      { request: { image: `${FACTORY}/installer-secureboot/${OWN}` } },
      'WrongInstallerFlavour',
    ],
    ['the stock image for a node with extensions', { ...custom, request: { image: STOCK } }, 'ExtensionsWouldBeLost'],
    ['the stock image for 1.14', { request: { image: STOCK }, to: 'v1.14.0' }, 'InstallerNotPublished'],
    ...[
      ['for metal on a cloud', { platform: 'hcloud', request: { image: `${FACTORY}/metal-installer/${OWN}` } }],
      ['for a cloud on metal', { request: { image: `${FACTORY}/digital-ocean-installer/${OWN}` } }],
      [
        'for metal by annotation',
        {
          platform: 'aws',
          annotations: { [`${TUPPR}/factory-url`]: `${FACTORY}/metal-installer`, [`${TUPPR}/schematic`]: OWN },
        },
      ],
      ['with no platform, where that means metal', { ...cloudUki, request: { image: `${FACTORY}/installer/${OWN}` } }],
      ['that is stock, where that means metal', { ...cloudUki, request: { image: STOCK } }],
      [
        'that mirrors the stock one, by annotation',
        { ...cloudUki, annotations: { 'talos-belay/image': 'm.example/siderolabs/installer' } },
      ],
      [
        'that mirrors the stock one, for a schematic',
        { schematic: OWN, request: { image: 'm.example/siderolabs/installer' } },
      ],
      ['that is stock, for a board', { ...board, request: { image: STOCK } }],
      ['that mirrors the stock one, for a board', { ...board, request: { image: 'm.example/siderolabs/installer' } }],
      ['of the empty schematic, for a board', { ...board, request: { schematic: EMPTY_SCHEMATIC } }],
      ['that is stock, for a schematic that may hold an overlay', { schematic: OWN, request: { image: STOCK } }],
    ].map(([what, state]: [string, Case]) => [`an installer ${what}`, state, 'WrongInstallerFlavour']),
    [
      'a mirror of the stock image for extensions from no schematic',
      { extensions: ['zfs'], configured: 'm.example/siderolabs/installer' },
      'InstallerUnknown',
    ],
    ['to guess at extensions from no schematic', { extensions: ['zfs'], configured: STOCK }, 'InstallerUnknown'],
    [
      'a private image that may lack the schematic',
      { ...custom, configured: 'registry.example/installer' },
      'InstallerUnknown',
    ],
    ['two schematics', { request: { image: `a.example/talos/${OWN}`, schematic: OTHER } }, 'InstallerUnknown'],
  ])('refuses %s', (_, state, reason) => {
    expect(choose(state)).toMatchObject({ ok: false, reason });
  });

  it('retags the self-built installer that the config names, with a caution', () => {
    expect(choose({ extensions: ['iscsi-tools'], configured: 'registry.example/me/board-installer' })).toEqual({
      ok: true,
      image: 'registry.example/me/board-installer:v1.13.9',
      caution: expect.stringContaining('cannot tell whether it holds iscsi-tools'),
    });
  });

  it('does not advise the empty schematic that a config names', () => {
    const { caution } = choose({ ...custom, configured: `${FACTORY}/metal-installer/${EMPTY_SCHEMATIC}` });
    expect(caution).toBe(
      `its machine config names the empty schematic, but it runs ${OWN}. Belay keeps that one, and with it zfs`,
    );
  });

  it('keeps the running schematic when the config names another, and says so', () => {
    expect(choose({ ...custom, configured: `${FACTORY}/metal-installer/${OTHER}` })).toMatchObject({
      schematic: OWN,
      caution: expect.stringContaining(OTHER),
    });
  });
});
