export const EMPTY_SCHEMATIC = '376567988ad370138ad8b2698212367b8edcb69b5fd68c80be1f2ec7d603b4ba';
export const STOCK_INSTALLER = 'ghcr.io/siderolabs/installer';
export const PUBLIC_FACTORY = 'factory.talos.dev';
export const LAST_STOCK_MINOR = 13;

const PLATFORMS =
  'akamai|alibabacloud|aws|azure|cloudstack|digital-ocean|exoscale|gcp|hcloud|metal|nocloud|opennebula|openstack|oracle|' +
  'scaleway|upcloud|vmware|vultr';

const SCHEMATIC = /\/([0-9a-f]{64})$/;
/** The Image Factory's form of a name, which its mirrors and many private builds follow. */
const FLAVOUR = /(?<prefix>[^/]*?)-?installer(-secureboot)?(?=(\/[0-9a-f]{64})?$)/;

// What the repository of an installer says about the system in it.

export function schematicIn(repository: string): string | undefined {
  return SCHEMATIC.exec(repository)?.[1];
}

export function withSchematic(repository: string, schematic: string): string {
  return repository.replace(SCHEMATIC, `/${schematic}`);
}

/** The stock installer, or a mirror that keeps its path. */
export function isStockCopy(repository: string): boolean {
  return repository.endsWith('/siderolabs/installer');
}

/** Undefined where the name does not say. */
export function isSecureBoot(repository: string): boolean | undefined {
  const isSigned = repository.includes('secureboot');
  return isSigned || FLAVOUR.test(repository) ? isSigned : undefined;
}

export function withSecureBoot(repository: string, isOn: boolean): string {
  return repository.replace(/installer(-secureboot)?(?=\/[0-9a-f]{64}$)/, isOn ? 'installer-secureboot' : 'installer');
}

/** The platform that the name states, as `hcloud-installer` does. */
export function statedPlatform(repository: string): string | undefined {
  const prefix = FLAVOUR.exec(repository)?.groups?.prefix ?? '';
  return PLATFORMS.split('|').includes(prefix) ? prefix : undefined;
}

/** Sidero's installers that state no platform are built for `metal`. A private one may be built for any. */
export function builtForPlatform(repository: string): string | undefined {
  const isPlain = isStockCopy(repository) || /\/installer(-secureboot)?\/[0-9a-f]{64}$/.test(repository);
  return isPlain ? 'metal' : statedPlatform(repository);
}

/** `equinixMetal` is not a legal part of an image's name, so that platform has no installer of its own. */
export function platformPrefix(platform: string): string {
  return platform === platform.toLowerCase() ? `${platform}-` : '';
}

export function withPlatform(repository: string, platform: string): string {
  return repository.replace(/[^/]*?(?=installer(-secureboot)?\/[0-9a-f]{64}$)/, platformPrefix(platform));
}

/** Talos puts this on its Node. */
export const SCHEMATIC_ANNOTATION = 'extensions.talos.dev/schematic';
