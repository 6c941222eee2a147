import { createHash } from 'node:crypto';
import semver from 'semver';
import { atLeast } from './releases.js';
import type { NodeSpec } from './scenario.js';

export const EMPTY_SCHEMATIC = '376567988ad370138ad8b2698212367b8edcb69b5fd68c80be1f2ec7d603b4ba';
const STOCK_INSTALLER = 'ghcr.io/siderolabs/installer';
const PUBLIC_FACTORY = 'factory.talos.dev';

/** What an installer image brings. None of it carries over from the system that it replaces. */
export interface Build {
  image: string;
  talos: string;
  schematic: string | undefined;
  factory: string;
  extensions: string[];
  secureBoot: boolean;
}

function split(reference: string): { repository: string; tag: string } {
  const name = reference.replace(/@.*/, '');
  const colon = name.lastIndexOf(':');
  if (colon <= name.lastIndexOf('/')) return { repository: name, tag: '' };
  return { repository: name.slice(0, colon), tag: name.slice(colon + 1) };
}

/** The version in an image's tag, without the kubelet's flavour. */
export function versionOf(reference: string): string | undefined {
  const tag = split(reference).tag.replace(/-(fat|slim)$/, '');
  return tag.startsWith('v') && semver.valid(tag) ? tag : undefined;
}

export function tagOf(reference: string): string {
  return split(reference).tag;
}

/** The name under which containerd stores an image: with a registry, and with a digest or a tag but never both. */
export function normalised(reference: string): string {
  const { repository, tag } = split(reference);
  const hasRegistry = /^([^/]*[.:][^/]*|localhost)\//.test(repository);
  const name = hasRegistry ? repository : `docker.io/${repository.includes('/') ? '' : 'library/'}${repository}`;
  return name + (/@.*/.exec(reference)?.[0] ?? `:${tag || 'latest'}`);
}

export function pinned(reference: string): string {
  const name = normalised(reference);
  if (name.includes('@')) return name;
  return `${split(name).repository}@sha256:${createHash('sha256').update(name).digest('hex')}`;
}

/** The lab's registries hold every image that is tagged with a version, apart from those known to be absent. */
export function isPublished(reference: string, missing: string[]): boolean {
  const version = versionOf(reference);
  if (!version || missing.includes(reference)) return false;
  return !(split(reference).repository === STOCK_INSTALLER && atLeast(version, '1.14.0'));
}

function extensionsOf(schematic: string | undefined): string[] {
  return schematic === undefined || schematic === EMPTY_SCHEMATIC ? [] : ['iscsi-tools'];
}

export function firstBuild(node: NodeSpec): Build {
  const { talos, secureBoot, platform } = node;
  const needsFactory =
    secureBoot || atLeast(talos, '1.14.0') || (node.bootloader === 'sd-boot' && platform !== 'metal');
  const schematic = node.schematic ?? (needsFactory ? EMPTY_SCHEMATIC : undefined);
  const flavour = `${atLeast(talos, '1.10.0') ? `${platform}-` : ''}installer${secureBoot ? '-secureboot' : ''}`;
  const repository = schematic ? `${PUBLIC_FACTORY}/${flavour}/${schematic}` : STOCK_INSTALLER;
  const extensions = node.extensions ?? extensionsOf(schematic);
  return { image: `${repository}:${talos}`, talos, schematic, factory: PUBLIC_FACTORY, extensions, secureBoot };
}

/** The platform that an installer was built for, unless it has a private name that does not tell. */
export function platformIn(image: string): string | undefined {
  const { repository } = split(image);
  if (/\/installer(-secureboot)?(\/[0-9a-f]{64})?$/.test(repository)) return 'metal';
  return /\/([^/]+)-installer(-secureboot)?\/[0-9a-f]{64}$/.exec(repository)?.[1];
}

/** Reads a build off an installer's name. A private name that says nothing about Secure Boot keeps the host's. */
export function buildOf(image: string, host: Build): Build {
  const { repository } = split(image);
  const schematic = /\/([0-9a-f]{64})$/.exec(repository)?.[1];
  const factory = /^([^/]+)\/[^/]*installer[^/]*\/[0-9a-f]{64}$/.exec(repository)?.[1] ?? host.factory;
  const isSameBuild = schematic === host.schematic && repository !== STOCK_INSTALLER;
  return {
    image,
    talos: versionOf(image) ?? host.talos,
    schematic,
    factory,
    extensions: isSameBuild ? host.extensions : extensionsOf(schematic),
    secureBoot: repository.includes('secureboot') || (host.secureBoot && !repository.includes('installer')),
  };
}
