import type { System } from '../observation.js';
import { minorOf } from '../versions/version.js';
import { isForOtherPlatform, misfit, type Refusal } from './fit.js';
import { splitImage, versionOfImage } from './image-reference.js';
import {
  EMPTY_SCHEMATIC,
  isStockCopy,
  PUBLIC_FACTORY,
  platformPrefix,
  STOCK_INSTALLER,
  schematicIn,
  withPlatform,
  withSchematic,
  withSecureBoot,
} from './names.js';
import type { Overrides } from './overrides.js';

/** What was asked for, by the request and by the Node's annotations. */
export interface InstallerWish {
  request: { image?: string; schematic?: string };
  overrides: Overrides;
}

export type Installer =
  /** `schematic` is what the node must run afterwards. `caution` is worth a warning. */
  { ok: true; image: string; schematic?: string; caution?: string } | Refusal;

/** The schematic that a node was asked to run. Without one, it keeps its own. */
export function wantedSchematic({ request, overrides }: InstallerWish): string | undefined {
  if (overrides.image) return schematicIn(splitImage(overrides.image).repository);
  if (overrides.factory) return overrides.factory.schematic ?? request.schematic;
  return request.schematic ?? (request.image && schematicIn(request.image));
}

/**
 * Chooses a node's installer. The image decides extensions, Secure Boot and often the platform, and nothing carries over
 * by itself, so the running system is what counts. `configured` is often stale, and only says which registry to use.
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

  const refusal = misfit(system, repository, version, wish.overrides.image !== undefined);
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

/** The installer that a running system came from. Talos keeps no note of that, and the config's can be stale. */
export function runningInstaller(system: System, configured: string | undefined, version: string): string | undefined {
  const isCurrent = configured && versionOfImage(configured) === version;
  if (isCurrent && schematicIn(splitImage(configured).repository) === system.schematic) return configured;
  const derived = chooseInstaller(system, configured, { request: {}, overrides: {} }, version);
  return derived.ok ? derived.image : undefined;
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
  const isPublic = own === STOCK_INSTALLER || own.startsWith(`${PUBLIC_FACTORY}/`);
  if (!schematic && system.extensions.length > 0) {
    const isSelfBuilt = !isPublic && !isStockCopy(own) && !schematicIn(own);
    return isSelfBuilt
      ? own
      : unsure(`it runs extensions (${system.extensions.join(', ')}) that come from no schematic`);
  }
  if (isPublic) {
    const staysStock = own === STOCK_INSTALLER && !schematic && !misfit(system, own, version, false);
    return staysStock ? own : factoryRepository(system, schematic ?? EMPTY_SCHEMATIC, version);
  }
  if (schematicIn(own)) {
    const placed = isForOtherPlatform(system, own) ? withPlatform(own, system.platform) : own;
    const flavoured = withSecureBoot(placed, system.secureBoot);
    return schematic ? withSchematic(flavoured, schematic) : flavoured;
  }
  if (!wanted && (!schematic || schematic === EMPTY_SCHEMATIC)) return own;
  return unsure(`it needs the schematic ${schematic}, which its installer ${own} does not name`);
}

function factoryRepository({ factory, platform, secureBoot }: System, schematic: string, version: string): string {
  // Installers are per platform from Talos 1.10 on.
  const prefix = minorOf(version) >= 10 ? platformPrefix(platform) : '';
  return `${factory ?? PUBLIC_FACTORY}/${prefix}installer${secureBoot ? '-secureboot' : ''}/${schematic}`;
}

function cautionOf(system: System, own: string, chosen: string, wanted: string | undefined): string | undefined {
  const carried = schematicIn(chosen);
  const held = [...system.extensions, ...(system.overlay ? [`the overlay ${system.overlay}`] : [])].join(', ');
  if (!carried && held) return `${chosen} names no schematic, so Belay cannot tell whether it holds ${held}`;
  const configured = schematicIn(own);
  if (wanted || !configured || !carried || configured === carried) return undefined;
  // The config is what is usually stale, so following it is never the advice.
  const named = configured === EMPTY_SCHEMATIC ? 'the empty schematic' : `the schematic ${configured}`;
  return `its machine config names ${named}, but it runs ${carried}. Belay keeps that one${held && `, and with it ${held}`}`;
}

function unsure(cause: string): Refusal {
  return { ok: false, reason: 'InstallerUnknown', cause };
}
