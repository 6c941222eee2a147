import { type Build, buildOf, platformIn } from '../images.js';
import type { NodeSpec } from '../scenario.js';
import type { MachineConfig } from './config.js';
import { grubCommandLine, imageCommandLine, platformOf } from './kernel-args.js';

/** What one boot slot holds: an image's build, and the command line that it boots with. */
export interface System extends Build {
  bootloader: NodeSpec['bootloader'];
  kernelArgs: string[];
  platform: string;
}

export type UpgradeApi = 'legacy' | 'lifecycle';

function system(build: Build, bootloader: System['bootloader'], kernelArgs: string[]): System {
  return { ...build, bootloader, kernelArgs, platform: platformOf(kernelArgs) };
}

export function firstSystem(build: Build, { bootloader, platform }: NodeSpec, config: MachineConfig): System {
  const { talos, secureBoot } = build;
  const isFromImage = bootloader === 'sd-boot' || (config.usesImageCommandLine && config.extraKernelArgs.length === 0);
  const kernelArgs = isFromImage
    ? imageCommandLine(talos, platform, secureBoot)
    : grubCommandLine(talos, { talos, kernelArgs: [`talos.platform=${platform}`] }, config.extraKernelArgs);
  return system(build, bootloader, kernelArgs);
}

/** What an installer image writes. Only the legacy call hands it the config's extra kernel arguments. */
export function installedSystem(image: string, host: System, config: MachineConfig, api: UpgradeApi): System {
  const build = buildOf(image, host);
  const kernelArgs =
    host.bootloader === 'sd-boot' || config.usesImageCommandLine
      ? imageCommandLine(build.talos, platformIn(image) ?? host.platform, build.secureBoot)
      : grubCommandLine(build.talos, host, api === 'legacy' ? config.extraKernelArgs : []);
  return system(build, host.bootloader, kernelArgs);
}
