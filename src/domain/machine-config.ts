import { type Document, isMap, parseAllDocuments } from 'yaml';
import { Trouble } from './finding.js';
import { type Path, spliceScalar } from './machine-config-splice.js';
import type { Component } from './plan.js';

export type ImageKey = Component | 'installer';
export type Images = Partial<Record<ImageKey, string>>;

export interface ConfiguredImage {
  /** Undefined where the config leaves the choice to the running Talos release. */
  image: string | undefined;
  /** The component is switched off. */
  disabled: boolean;
}

interface Home {
  /** The image's key in the classic document. */
  classic: Path;
  /** The key in the classic document that switches the component off. */
  disabled?: Path;
  /** The document that takes over from Talos 1.14 on, and the image's key in it. */
  kind: string;
  path: Path;
}

const HOMES: Record<ImageKey, Home> = {
  'kube-apiserver': { classic: ['cluster', 'apiServer', 'image'], kind: 'KubeAPIServerConfig', path: ['image'] },
  'kube-controller-manager': {
    classic: ['cluster', 'controllerManager', 'image'],
    disabled: ['machine', 'controlPlane', 'controllerManager', 'disabled'],
    kind: 'KubeControllerManagerConfig',
    path: ['image'],
  },
  'kube-scheduler': {
    classic: ['cluster', 'scheduler', 'image'],
    disabled: ['machine', 'controlPlane', 'scheduler', 'disabled'],
    kind: 'KubeSchedulerConfig',
    path: ['image'],
  },
  'kube-proxy': {
    classic: ['cluster', 'proxy', 'image'],
    disabled: ['cluster', 'proxy', 'disabled'],
    kind: 'KubeProxyConfig',
    path: ['image'],
  },
  kubelet: { classic: ['machine', 'kubelet', 'image'], kind: 'KubeletConfig', path: ['image'] },
  installer: {
    classic: ['machine', 'install', 'image'],
    kind: 'UnattendedInstallConfig',
    path: ['installer', 'image'],
  },
};

export const IMAGE_KEYS = Object.keys(HOMES).filter((key): key is ImageKey => key in HOMES);

/** Where one config keeps one image. `kind` is undefined for the classic document. */
interface Place {
  kind: string | undefined;
  path: Path;
  document: Document;
  data: unknown;
}

export function readImages(config: string): Record<ImageKey, ConfiguredImage> {
  const documents = parse(config);
  const read = (key: ImageKey): ConfiguredImage => {
    const { kind, path, data } = locate(documents, key);
    const image = valueAt(data, path);
    const { disabled } = HOMES[key];
    return {
      image: typeof image === 'string' && image !== '' ? image : undefined,
      // Talos reads YAML 1.1's spellings of a boolean too.
      disabled: kind
        ? /^(false|no?|off)$/i.test(String(valueAt(data, ['enabled'])))
        : disabled !== undefined && /^(true|y(es)?|on)$/i.test(String(valueAt(data, disabled))),
    };
  };
  return {
    'kube-apiserver': read('kube-apiserver'),
    'kube-controller-manager': read('kube-controller-manager'),
    'kube-scheduler': read('kube-scheduler'),
    'kube-proxy': read('kube-proxy'),
    kubelet: read('kubelet'),
    installer: read('installer'),
  };
}

/** Changes or inserts one scalar and keeps every other byte. Refuses an edit that would mean anything more. */
export function setImage(config: string, key: ImageKey, image: string): string {
  const documents = parse(config);
  const { document, path, data } = locate(documents, key);
  if (valueAt(data, path) === image) return config;

  const edited = spliceScalar(config, document, path, image);
  const after = parse(edited ?? '');
  const result = after[documents.indexOf(document)];
  const isExact =
    after.length === documents.length &&
    result?.errors.length === 0 &&
    canonical(dataOf(result)) === canonical(withValue(data, path, image));
  if (edited !== undefined && isExact) return edited;
  throw new Trouble('needs-person', {
    reason: 'ConfigNotEditable',
    message:
      `The machine config's ${path.join('.')} cannot be set without changing something else: ` +
      'it or its section has a YAML anchor that other keys use, or the section is not a mapping.',
  });
}

/** A patch for `talosctl patch machineconfig` that sets one image in the form that `config` uses. */
export function imagePatch(config: string, key: ImageKey, image: string): string {
  const { kind, path } = locate(parse(config), key);
  return JSON.stringify(withValue(kind ? { apiVersion: 'v1alpha1', kind } : {}, path, image));
}

/** Whether two configs say the same, whatever their comments, their layout and the order of their documents. */
export function isSameConfig(one: string, other: string): boolean {
  const meaning = (config: string) =>
    parse(config)
      .map(dataOf)
      .filter((data) => data !== null)
      .map(canonical)
      .sort()
      .join('\n');
  return one === other || meaning(one) === meaning(other);
}

function parse(config: string): Document[] {
  // The parser's warnings and its pretty errors quote the source, which holds the cluster's keys.
  return parseAllDocuments(config, { merge: true, prettyErrors: false, logLevel: 'error' });
}

/** Talos rejects a classic section beside its 1.14 document, so the config decides, and never the Talos version. */
function locate(documents: Document[], key: ImageKey): Place {
  const home = HOMES[key];
  const mappings = documents.filter(({ contents }) => isMap(contents));
  const own = mappings.find((document) => document.get('kind') === home.kind);
  if (own) return { kind: home.kind, path: home.path, document: own, data: dataOf(own) };
  const classic = mappings.find((document) => (document.get('kind') ?? 'v1alpha1') === 'v1alpha1');
  if (classic) return { kind: undefined, path: home.classic, document: classic, data: dataOf(classic) };
  throw unreadable(`it has neither a v1alpha1 document nor a ${home.kind}`);
}

function dataOf(document: Document): unknown {
  const [error] = document.errors;
  if (error) throw unreadable(`it is not valid YAML (${error.code} at character ${error.pos[0]})`);
  try {
    return document.toJS();
  } catch {
    throw unreadable('it has an alias that cannot be resolved');
  }
}

function unreadable(cause: string): Trouble {
  return new Trouble('needs-person', {
    reason: 'ConfigUnreadable',
    message: `The machine config cannot be read: ${cause}.`,
  });
}

function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

function valueAt(data: unknown, path: readonly string[]): unknown {
  return path.reduce((parent, key) => (isRecord(parent) ? parent[key] : undefined), data);
}

function withValue(data: unknown, [key, ...rest]: readonly string[], value: string): unknown {
  if (key === undefined) return value;
  const parent = isRecord(data) ? data : {};
  return { ...parent, [key]: withValue(parent[key], rest, value) };
}

function canonical(data: unknown): string {
  return JSON.stringify(data, (_, value: unknown) =>
    isRecord(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value,
  );
}
