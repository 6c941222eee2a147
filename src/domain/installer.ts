import { splitImage, versionOfImage } from './image-reference.js';
import type { System } from './observation.js';
import type { Overrides } from './overrides.js';
import { minorOf } from './version.js';

export const EMPTY_SCHEMATIC = '376567988ad370138ad8b2698212367b8edcb69b5fd68c80be1f2ec7d603b4ba';
const STOCK_INSTALLER = 'ghcr.io/siderolabs/installer';
const PUBLIC_FACTORY = 'factory.talos.dev';
const LAST_STOCK_MINOR = 13;

const SCHEMATIC = /\/([0-9a-f]{64})$/;
const FLAVOUR = /installer(-secureboot)?(?=(\/[0-9a-f]{64})?$)/;

/** What was asked for, by the request and by the Node's annotations. */
export interface InstallerWish {
  request: { image?: string; schematic?: string };
  overrides: Overrides;
}

export type Installer =
  /** `schematic` is what the node must run afterwards. `caution` is worth a warning. */
  { ok: true; image: string; schematic?: string; caution?: string } | { ok: false; reason: string; cause: string };

type Refusal = Extract<Installer, { ok: false }>;

/** The schematic that a node was asked to run. Without one, it keeps its own. */
export function wantedSchematic({ request, overrides }: InstallerWish): string | undefined {
  if (overrides.image) return schematicIn(splitImage(overrides.image).repository);
  if (overrides.factory) return overrides.factory.schematic ?? request.schematic;
  return request.schematic ?? (request.image && schematicIn(request.image));
}

/**
 * Chooses a node's installer. The image decides extensions and Secure Boot, and nothing carries over by itself, so the
 * running system is what counts. `configured` is often stale, and only says which registry to use.
 */
export function chooseInstaller(
  system: System,
  configured: string | undefined,
  wish: InstallerWish,
  version: string,
): Installer {
  const wanted = wantedSchematic(wish);
  const own = configured === undefined ? STOCK_INSTALLER : splitImage(configured).repository;
  const named = namedRepository(system, wish, wanted);
  const repository = named ?? derivedRepository(system, own, wanted, version);
  if (typeof repository !== 'string') return repository;

  const refusal = mismatch(system, repository, version, wish.overrides.image !== undefined);
  if (refusal) return refusal;
  const { image: exact } = wish.overrides;
  const carried = schematicIn(repository);
  const isCertain = named !== undefined || wanted !== undefined || system.schematic !== undefined;
  return {
    ok: true,
    image: exact && versionOfImage(exact) === version ? exact : `${repository}:${version}`,
    schematic: isCertain || carried === EMPTY_SCHEMATIC ? carried : undefined,
    caution: cautionOf(system, own, repository, wanted),
  };
}

function namedRepository(
  system: System,
  { request, overrides }: InstallerWish,
  wanted: string | undefined,
): string | Refusal | undefined {
  const schematic = wanted ?? system.schematic;
  if (overrides.image) return splitImage(overrides.image).repository;
  if (overrides.factory) {
    if (schematic) return `${overrides.factory.base}/${schematic}`;
    return unsure("it has tuppr's factory-url annotation, but neither runs a schematic nor is annotated with one");
  }
  if (!request.image) return undefined;
  const carried = schematicIn(request.image);
  if (carried) {
    return carried === wanted ? request.image : unsure('talos.image and talos.schematic name different schematics');
  }
  const isFactory = request.image.startsWith(`${PUBLIC_FACTORY}/`);
  return schematic && (wanted || isFactory) ? `${request.image}/${schematic}` : request.image;
}

function derivedRepository(system: System, own: string, wanted: string | undefined, version: string): string | Refusal {
  const schematic = wanted ?? system.schematic;
  if (!schematic && system.extensions.length > 0) {
    return unsure(`it runs extensions (${system.extensions.join(', ')}) that come from no schematic`);
  }
  if (own === STOCK_INSTALLER || own.startsWith(`${PUBLIC_FACTORY}/`)) {
    const isStock = own === STOCK_INSTALLER && !system.secureBoot && minorOf(version) <= LAST_STOCK_MINOR;
    return !schematic && isStock ? own : factoryRepository(system, schematic ?? EMPTY_SCHEMATIC, version);
  }
  if (schematicIn(own)) {
    const flavoured = own.replace(FLAVOUR, system.secureBoot ? 'installer-secureboot' : 'installer');
    return schematic ? flavoured.replace(SCHEMATIC, `/${schematic}`) : flavoured;
  }
  if (!wanted && (!schematic || schematic === EMPTY_SCHEMATIC)) return own;
  return unsure(`it needs the schematic ${schematic}, which its installer ${own} does not name`);
}

function factoryRepository({ factory, platform, secureBoot }: System, schematic: string, version: string): string {
  // Installers are per platform from Talos 1.10 on. `equinixMetal` is not a legal part of an image's name.
  const prefix = minorOf(version) >= 10 && platform === platform.toLowerCase() ? `${platform}-` : '';
  return `${factory ?? PUBLIC_FACTORY}/${prefix}installer${secureBoot ? '-secureboot' : ''}/${schematic}`;
}

/** A self-built installer's name says little, so one that an annotation `vouched` for is trusted. */
function mismatch(system: System, repository: string, version: string, vouched: boolean): Refusal | undefined {
  const isStock = repository === STOCK_INSTALLER;
  const isSelfBuilt = !isStock && !schematicIn(repository);
  const signed = repository.includes('secureboot');
  if ((signed || FLAVOUR.test(repository)) && signed !== system.secureBoot && !(vouched && isSelfBuilt)) {
    const cause = system.secureBoot
      ? `it has Secure Boot on, and ${repository} is not a Secure Boot installer`
      : `it has Secure Boot off, and ${repository} is a Secure Boot installer`;
    return { ok: false, reason: 'WrongInstallerFlavour', cause };
  }
  if (isStock && minorOf(version) > LAST_STOCK_MINOR) {
    return { ok: false, reason: 'InstallerNotPublished', cause: `${repository} ends with Talos 1.${LAST_STOCK_MINOR}` };
  }
  if (isStock && system.extensions.length > 0) {
    const cause = `${repository} would remove its extensions (${system.extensions.join(', ')})`;
    return { ok: false, reason: 'ExtensionsWouldBeLost', cause };
  }
  return undefined;
}

function cautionOf(system: System, own: string, chosen: string, wanted: string | undefined): string | undefined {
  const carried = schematicIn(chosen);
  if (!carried && system.extensions.length > 0) {
    return `${chosen} names no schematic, so Belay cannot tell whether it holds ${system.extensions.join(', ')}`;
  }
  const configured = schematicIn(own);
  return !wanted && configured && carried && configured !== carried
    ? `its machine config names the schematic ${configured}, which it does not run. Set talos.schematic to change to it`
    : undefined;
}

function schematicIn(repository: string): string | undefined {
  return SCHEMATIC.exec(repository)?.[1];
}

function unsure(cause: string): Refusal {
  return { ok: false, reason: 'InstallerUnknown', cause };
}
