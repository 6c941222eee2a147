import type { Command } from '../../api/command.js';
import type { Finding } from '../../api/finding.js';
import { kubectl } from '../commands.js';
import type { ObservedNode } from '../observation.js';
import { quote } from '../request/spelling.js';
import { parseVersion } from '../versions/version.js';
import { splitImage, versionOfImage } from './image-reference.js';

export const HOLD_ANNOTATION = 'talos-belay/hold';
export const IMAGE_ANNOTATION = 'talos-belay/image';
const VERSION_ANNOTATION = 'talos-belay/version';
const TUPPR = 'tuppr.home-operations.com';

/** Those that choose an installer or a version. */
export const CHOOSING_ANNOTATIONS = [
  IMAGE_ANNOTATION,
  VERSION_ANNOTATION,
  ...['version', 'factory-url', 'schematic'].map((name) => `${TUPPR}/${name}`),
];

const REFERENCE = /^[\w.:[\]-]+(\/[\w.-]+)+(:\w[\w.-]*)?(@sha256:[0-9a-f]{64})?$/;

/** What a Node's annotations ask for in place of the request. */
export interface Overrides {
  /** The Talos version to reach, and the annotation that names it. */
  pin?: { version: string; annotation: string };
  /** An installer's repository, or with a tag, the one image to end on. */
  image?: string;
  /** tuppr's form: a repository that lacks only its schematic. */
  factory?: { base: string; schematic?: string };
}

export function isHeld({ annotations }: Pick<ObservedNode, 'annotations'>): boolean {
  const hold = annotations[HOLD_ANNOTATION];
  return hold !== undefined && hold.trim().toLowerCase() !== 'false';
}

/** Belay's annotations win over tuppr's. One that cannot be read is a problem, as ignoring it could lose extensions. */
export function readOverrides({ name, annotations }: Pick<ObservedNode, 'name' | 'annotations'>): {
  overrides: Overrides;
  problems: Finding[];
} {
  const problems: Finding[] = [];
  const read = (annotation: string, expected: string, parse: (text: string) => string | undefined) => {
    const text = annotations[annotation]?.trim();
    if (!text) return undefined;
    const value = parse(text);
    if (value !== undefined) return value;
    problems.push({
      reason: 'InvalidAnnotation',
      message: `${name} has the annotation ${annotation}=${quote(text)}, which is not ${expected}.`,
      node: name,
      commands: [dropAnnotationCommand(name, annotation)],
    });
    return undefined;
  };
  const pinBy = (annotation: string) => {
    const version = read(annotation, 'a version such as v1.13.9', parseVersion);
    return version === undefined ? undefined : { version, annotation };
  };

  const image = read(IMAGE_ANNOTATION, 'a repository, or an image tagged with a Talos version', (text) =>
    isRepository(text) || (REFERENCE.test(text) && versionOfImage(text)) ? text : undefined,
  );
  const tagged = image && versionOfImage(image);
  const pin =
    pinBy(VERSION_ANNOTATION) ??
    (tagged ? { version: tagged, annotation: IMAGE_ANNOTATION } : pinBy(`${TUPPR}/version`));
  if (image) return { overrides: { pin, image }, problems };

  const base = read(`${TUPPR}/factory-url`, 'a repository such as factory.talos.dev/metal-installer', (text) =>
    [text.replace(/\/+$/, '')].find(isRepository),
  );
  if (!base) return { overrides: { pin }, problems };
  const schematic = read(`${TUPPR}/schematic`, 'a schematic ID', (text) => /^[0-9a-f]{64}$/.exec(text)?.[0]);
  return { overrides: { pin, factory: { base, schematic } }, problems };
}

export function dropAnnotationCommand(node: string, annotation: string): Command {
  return kubectl('Remove the annotation', 'annotate', 'node', node, `${annotation}-`);
}

function isRepository(text: string): boolean {
  return REFERENCE.test(text) && splitImage(text).repository === text;
}
