import { parseVersion } from '../versions/version.js';

export interface ImageReference {
  /** With the registry and its port, as in `registry.example:5000/siderolabs/kubelet`. */
  repository: string;
  tag?: string;
  digest?: string;
}

/** The kubelet's variants, which are told apart by the end of the tag. */
const FLAVOUR = /-(fat|slim)$/;

export function splitImage(image: string): ImageReference {
  const [name = '', digest] = image.split('@', 2);
  // A colon before the last slash belongs to the registry's port.
  const colon = name.lastIndexOf(':');
  const tagged = colon > name.lastIndexOf('/');
  return {
    repository: tagged ? name.slice(0, colon) : name,
    ...(tagged && { tag: name.slice(colon + 1) }),
    ...(digest !== undefined && { digest }),
  };
}

/**
 * The same image at another version, optionally from another repository. The flavour stays. The digest goes, since it
 * and not the tag decides what runs.
 */
export function retagImage(image: string, version: string, repository?: string): string {
  const old = splitImage(image);
  return `${repository ?? old.repository}:${version}${old.tag?.match(FLAVOUR)?.[0] ?? ''}`;
}

/** The version that an image's tag names, if it names one. */
export function versionOfImage(image: string): string | undefined {
  const { tag } = splitImage(image);
  return tag === undefined ? undefined : parseVersion(tag.replace(FLAVOUR, ''));
}
