import { expect, it } from 'vitest';
import { MachineConfig } from '../../../../src/domain/machine-config/documents.js';
import { kernelArgsOf, lostArgs, namesOf } from '../../../../src/domain/node/kernel-args.js';
import { chooseUpgradeCall } from '../../../../src/domain/node/upgrade-call.js';

const argsOf = (install, commandLine = '', bootloader = 'grub') =>
  kernelArgsOf(new MachineConfig(JSON.stringify({ machine: { install } })), bootloader, commandLine);

it.each([
  [['a=1', 'quiet'], 'quiet a=1', ['a', 'quiet']],
  [['a=1'], 'a=12', []],
  [['a=1 b=2'], 'b=2 x a=1', ['a', 'b']],
  [['console=tty0', 'console=ttyS1'], 'console=tty0', ['console']],
  [['-console'], 'quiet', ['-console']],
  [['-console'], 'console=tty0', []],
  [['-console=tty0'], 'console=ttyS0', ['-console']],
  [['-console=tty0'], 'console=tty0', []],
])('of %j, the command line %j has %j in effect', (extraKernelArgs, commandLine, inEffect) => {
  expect(namesOf(argsOf({ extraKernelArgs }, commandLine).inEffect)).toEqual(inEffect);
});

it('notices the loss of one value of an argument that is given twice', () => {
  const install = { extraKernelArgs: ['hugepagesz=1G', 'hugepagesz=2M'] };
  const had = argsOf(install, 'hugepagesz=1G').inEffect;
  expect(lostArgs(had, argsOf(install, 'hugepagesz=2M'))).toEqual(['hugepagesz']);
});

it("does not credit the config with what an image's command line lacks", () => {
  expect(argsOf({ extraKernelArgs: ['-selinux'] }, 'quiet', 'sd-boot').inEffect).toEqual([]);
});

it.each(['siderolink.api=https://omni.example?jointoken=s3cret', 'x.token="a s3cret"'])(
  'keeps no value of %s',
  (arg) => {
    expect(JSON.stringify(argsOf({ extraKernelArgs: [arg] }, arg))).not.toContain('s3cret');
  },
);

const extraKernelArgs = ['a=1'];

it.each([
  ['GRUB with arguments', 'v1.13.5', argsOf({ extraKernelArgs }), {}, 'legacy'],
  ['GRUB with arguments, on 1.14', 'v1.14.0', argsOf({ extraKernelArgs, grubUseUKICmdline: false }), {}, 'legacy'],
  ['GRUB with none', 'v1.13.5', argsOf({ disk: '/dev/sda' }), {}, 'lifecycle'],
  ["GRUB with the image's", 'v1.13.5', argsOf({ extraKernelArgs, grubUseUKICmdline: 'yes' }), {}, 'lifecycle'],
  ['sd-boot, which ignores them', 'v1.13.5', argsOf({ extraKernelArgs }, '', 'sd-boot'), {}, 'lifecycle'],
  ['a request for the legacy call', 'v1.13.5', argsOf({}), { api: 'legacy' }, 'legacy'],
  ['a request to stage, with the lifecycle API', 'v1.13.5', argsOf({}), { stage: true }, 'lifecycle'],
  ['a request to stage', 'v1.12.6', argsOf({}), { stage: true }, 'legacy, staged'],
  ['a release whose drain can hang', 'v1.9.2', argsOf({}), {}, 'legacy, staged'],
  ['the release that mends that', 'v1.9.3', argsOf({}), {}, 'legacy'],
])('chooses the call for %s', (_, running, args, asked, expected) => {
  const { api, staged } = chooseUpgradeCall(running, args, { api: 'auto', stage: false, ...asked });
  expect(staged ? `${api}, staged` : api).toBe(expected);
});
