import type { Reason } from '../../api/reasons.js';
import type { System } from '../observation.js';
import { minorOf } from '../versions/version.js';
import {
  builtForPlatform,
  EMPTY_SCHEMATIC,
  isSecureBoot,
  isStockCopy,
  LAST_STOCK_MINOR,
  STOCK_INSTALLER,
  schematicIn,
  statedPlatform,
} from './names.js';

export interface Refusal {
  ok: false;
  reason: Reason;
  cause: string;
}

/**
 * Why an installer would harm a system. A self-built one's name says little of its signature and its extensions, so an
 * annotation may vouch for those.
 */
export function misfit(system: System, repository: string, version: string, vouched: boolean): Refusal | undefined {
  const refuse = (reason: Reason, cause: string): Refusal => ({ ok: false, reason, cause });
  const isStock = repository === STOCK_INSTALLER;
  const isTrusted = vouched && !isStock && !schematicIn(repository);
  const flavour = (!isTrusted && wrongSignature(system, repository)) || wrongHardware(system, repository, version);
  if (flavour) return refuse('WrongInstallerFlavour', flavour);
  if (isStock && minorOf(version) > LAST_STOCK_MINOR) {
    return refuse('InstallerNotPublished', `${repository} ends with Talos 1.${LAST_STOCK_MINOR}`);
  }
  if (isTrusted || !isStockCopy(repository)) return undefined;
  if (system.extensions.length > 0) {
    return refuse(
      'ExtensionsWouldBeLost',
      `${repository} would remove its extensions (${system.extensions.join(', ')})`,
    );
  }
  // An older Factory does not say what a schematic holds, but one that is not empty holds something.
  if (!system.schematic || system.schematic === EMPTY_SCHEMATIC) return undefined;
  const lost = `its schematic ${system.schematic}, with any overlay or kernel arguments in it`;
  return refuse('WrongInstallerFlavour', `${repository} would drop ${lost}`);
}

/** GRUB may keep the running platform, and then only a name that states another one is a mistake. */
export function isForOtherPlatform({ platform, kernelArgs }: System, repository: string): boolean {
  const given = kernelArgs.source === 'image' ? builtForPlatform(repository) : statedPlatform(repository);
  return given !== undefined && given !== platform;
}

function wrongSignature({ secureBoot }: System, repository: string): string | undefined {
  if (isSecureBoot(repository) !== !secureBoot) return undefined;
  return secureBoot
    ? `it has Secure Boot on, and ${repository} is not a Secure Boot installer`
    : `it has Secure Boot off, and ${repository} is a Secure Boot installer`;
}

function wrongHardware(system: System, repository: string, version: string): string | undefined {
  // Before 1.10 there is one installer for all platforms.
  if (minorOf(version) >= 10 && isForOtherPlatform(system, repository)) {
    return `it runs on the platform ${system.platform}, and ${repository} is for ${builtForPlatform(repository)}`;
  }
  const isBare = isStockCopy(repository) || schematicIn(repository) === EMPTY_SCHEMATIC;
  return system.overlay && isBare
    ? `its board needs the overlay ${system.overlay}, which ${repository} lacks`
    : undefined;
}
