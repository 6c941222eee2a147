import { describe, expect, it } from 'vitest';
import { EMPTY_SCHEMATIC, firstBuild, normalised } from '../../src/lab/images.js';
import { type NodeInput, parseScenario } from '../../src/lab/index.js';
import { MachineConfig } from '../../src/lab/machine/config.js';
import { grubCommandLine } from '../../src/lab/machine/kernel-args.js';
import { firstSystem, installedSystem } from '../../src/lab/machine/system.js';

const factory = (flavour: string) => `factory.talos.dev/${flavour}/${EMPTY_SCHEMATIC}:v1.14.0`;

function config(machine = {}, cluster = {}, kind?: string) {
  const classic = JSON.stringify({ version: 'v1alpha1', machine: { type: 'controlplane', ...machine }, cluster });
  return new MachineConfig(kind ? `${classic}\n---\nkind: ${kind}` : classic);
}

describe("GRUB's command line", () => {
  it.each([
    ['v1.13.9', 'siderolink.api=x', true],
    ['v1.13.9', 'talos.config=https://x', true],
    ['v1.13.9', 'net.ifnames=0', true],
    ['v1.13.9', 'console=ttyS0', true],
    ['v1.13.9', 'console=ttyS0,115200', false],
    ['v1.13.9', 'iommu=pt', false],
    ['v1.12.0', 'module.sig_enforce=0', true],
    ['v1.11.6', 'module.sig_enforce=0', false],
    ['v1.10.0', 'talos.auditd.disabled=1', true],
    ['v1.9.6', 'talos.auditd.disabled=1', false],
    ['v1.9.6', 'enforcing=1', true],
  ])('of a host on %s keeps %s: %s', (talos, arg, isKept) => {
    const host = { talos, kernelArgs: ['talos.platform=metal', arg] };
    expect(grubCommandLine(talos, host, []).includes(arg)).toBe(isKept);
  });

  it.each([
    [['console=ttyS1', 'console=tty2'], 'console', ['console=ttyS1', 'console=tty2']],
    [['talos.platform=nocloud'], 'talos.platform', ['talos.platform=nocloud']],
    [['pti=off'], 'pti', ['pti=on', 'pti=off']],
    [['-pti'], 'pti', []],
    [['-console=tty1'], 'console', ['console=ttyS0']],
  ])('with the extra arguments %j has for %s %j', (extras, key, wanted) => {
    const args = grubCommandLine('v1.13.9', { talos: 'v1.13.2', kernelArgs: ['talos.platform=hcloud'] }, extras);
    expect(args.filter((arg) => arg.includes(`${key}=`) || arg.endsWith(key))).toEqual(wanted);
  });
});

describe('an hcloud node', () => {
  const uki = config({ install: { grubUseUKICmdline: true } });
  it.each([
    ['on GRUB', 'grub', config(), factory('metal-installer'), 'hcloud'],
    ['with grubUseUKICmdline', 'grub', uki, factory('metal-installer'), 'metal'],
    [
      'with an UnattendedInstallConfig',
      'grub',
      config({}, {}, 'UnattendedInstallConfig'),
      factory('installer'),
      'metal',
    ],
    ['on sd-boot', 'sd-boot', config(), 'ghcr.io/siderolabs/installer:v1.13.9', 'metal'],
    [
      "with another cloud's installer",
      'sd-boot',
      config(),
      factory('digital-ocean-installer-secureboot'),
      'digital-ocean',
    ],
    ['with a private installer', 'sd-boot', config(), 'registry.example/me/board-installer:v1.13.9', 'hcloud'],
  ] as const)(
    '%s boots as the platform of its host or of its image',
    (_, bootloader, machineConfig, image, platform) => {
      const node: NodeInput = { name: 'a', role: 'controlplane', platform: 'hcloud', bootloader };
      const [spec] = parseScenario({ nodes: [node] }).nodes;
      const host = firstSystem(firstBuild(spec), spec, machineConfig);
      expect([host.platform, installedSystem(image, host, machineConfig, 'legacy').platform]).toEqual([
        'hcloud',
        platform,
      ]);
    },
  );
});

it.each([
  ['v1.10.8', undefined, '3.5.21'],
  ['v1.10.9', undefined, '3.5.26'],
  ['v1.12.11', undefined, '3.6.11'],
  ['v1.13.0', undefined, '3.6.9'],
  ['v1.14.0-rc.1', undefined, '3.7.1'],
  ['v1.14.0', 'gcr.io/etcd-development/etcd:v3.5.21', '3.5.21'],
  ['v1.14.0', 'mirror.example:5000/etcd:3.6.4-0', '3.6.4'],
])('Talos %s with the etcd image %s runs etcd %s', (talos, image, version) => {
  expect(config({}, { etcd: { image } }).etcdVersion(talos)).toBe(version);
});

it.each([
  ['r.example:5000/a:v1@sha256:ab', 'r.example:5000/a@sha256:ab'],
  ['r.example/a:v1', 'r.example/a:v1'],
  ['me/a:v1', 'docker.io/me/a:v1'],
  ['a', 'docker.io/library/a:latest'],
])('stores %s as %s', (reference, name) => {
  expect(normalised(reference)).toBe(name);
});
