import { type Finding, Trouble } from '../api/finding.js';
import { abridge, describeProblem } from '../domain/request/problems.js';
import {
  expandShorthands,
  type GivenRequest,
  isGivenRequest,
  isMapping,
  type Mapping,
  overlay,
  patchProblems,
} from '../domain/request/request.js';
import { expected, show } from '../domain/request/values.js';
import { KSAIL_GROUP, translateKsail } from './ksail.js';
import { FileFault, readText } from './text-file.js';
import { Translation } from './translation.js';
import { joinTupprKinds, TUPPR_GROUP, type TupprKind, translateTuppr } from './tuppr.js';
import { parseDocuments, type SourceDocument } from './yaml-documents.js';

export interface RequestFlags {
  cluster?: string;
  talos?: string;
  kubernetes?: string;
}

interface Layer {
  format: 'request' | 'ksail' | TupprKind | 'unrelated';
  file: Translation;
}

/**
 * Reads requests, tuppr's resources and KSail's cluster files into one request. Later documents win over earlier ones,
 * and flags over all. The result holds only what was given, and may have no version: it can be a change to a run.
 */
export async function readRequestFiles(
  paths: string[],
  { cluster, talos, kubernetes }: RequestFlags,
): Promise<{ given: GivenRequest; warnings: Finding[] }> {
  const problems: string[] = [];
  const layers: Layer[] = [];
  if (paths.filter((path) => path === '-').length > 1) throw invalid(['Standard input can be read only once.']);
  for (const path of paths) {
    try {
      const found = await readLayers(path);
      layers.push(...found);
      problems.push(...found.flatMap(({ file }) => file.problems()));
    } catch (error) {
      if (!(error instanceof FileFault)) throw error;
      problems.push(error.message);
    }
  }
  const flags = expandShorthands({ cluster, talos, kubernetes });
  problems.push(...patchProblems(flags).map(({ path, message }) => `--${String(path[0])}: ${message}`));
  problems.push(...rivalsOf('TalosUpgrade', layers), ...rivalsOf('KubernetesUpgrade', layers));
  if (problems.length > 0) throw invalid(problems);

  const [talosUpgrade] = filesOf('TalosUpgrade', layers);
  const [kubernetesUpgrade] = filesOf('KubernetesUpgrade', layers);
  if (talosUpgrade && kubernetesUpgrade) joinTupprKinds(talosUpgrade, kubernetesUpgrade);

  const given = [...layers.map(({ file }) => file.request), flags].reduce<Mapping>(overlay, {});
  if (given.cluster === null) delete given.cluster;
  if (!isGivenRequest(given)) throw invalid(patchProblems(given).map(describeProblem));
  return { given, warnings: layers.flatMap(({ file }) => file.warnings) };
}

async function readLayers(path: string): Promise<Layer[]> {
  const name = path === '-' ? 'standard input' : path;
  const text = await readText(name, path === '-' ? process.stdin : undefined);
  const layers = parseDocuments(name, text).flatMap(itemsOf).map(translate);
  if (layers.some(({ format }) => format !== 'unrelated')) return layers;
  const found = layers[0] ? `only resources such as ${show(layers[0].file.get('kind'))}` : 'nothing';
  throw new FileFault(`${name}: Expected a request, tuppr's resources or a KSail cluster, but found ${found}.`);
}

/** `kubectl get -o yaml` wraps resources in a List. */
function itemsOf(document: SourceDocument): SourceDocument[] {
  const { value } = document;
  if (!isMapping(value) || typeof value.kind !== 'string' || !Array.isArray(value.items)) return [document];
  return value.items.map((item: unknown, index) => ({
    value: item,
    locate: (path) => document.locate(['items', index, ...path]),
  }));
}

function translate(document: SourceDocument): Layer {
  const file = new Translation(document);
  const { value } = document;
  if (!isMapping(value)) {
    // A file that is one long text may be anything, a key included, so it is not quoted.
    const found =
      typeof value === 'string' ? 'Expected a mapping, but found plain text.' : expected('a mapping')(value);
    file.refuse([], `${found} The shortest request is "talos: v1.13.9".`);
    return { format: 'request', file };
  }
  const { apiVersion, kind } = value;
  const group = typeof apiVersion === 'string' ? apiVersion.trim().replace(/\/.*/, '') : undefined;
  if (kind === 'TalosUpgrade' || kind === 'KubernetesUpgrade') {
    if (group !== TUPPR_GROUP) file.refuse(['apiVersion'], `Expected ${TUPPR_GROUP}/v1alpha1.`);
    translateTuppr(file, kind);
    return { format: kind, file };
  }
  if (group === KSAIL_GROUP && kind === 'Cluster') {
    translateKsail(file);
    return { format: 'ksail', file };
  }
  if (group === TUPPR_GROUP || group === KSAIL_GROUP) {
    file.refuse(['kind'], `Expected ${group === KSAIL_GROUP ? 'Cluster' : 'TalosUpgrade or KubernetesUpgrade'}.`);
  } else if (group !== undefined && kind !== undefined && !('talos' in value || 'kubernetes' in value)) {
    file.warn('DocumentIgnored', 'kind', `Ignored. ${show(kind)} does not describe an upgrade.`);
    return { format: 'unrelated', file };
  } else {
    file.adopt(value);
  }
  return { format: 'request', file };
}

function filesOf(kind: TupprKind, layers: Layer[]): Translation[] {
  return layers.filter(({ format }) => format === kind).map(({ file }) => file);
}

/** Merging two would give one group of nodes the other's version or policy. */
function rivalsOf(kind: TupprKind, layers: Layer[]): string[] {
  const [first, ...rivals] = filesOf(kind, layers).map(({ document }) => document.locate(['kind']));
  return rivals.map(
    (place) => `${place}: A run takes one ${kind}, and there is another at ${first}. Run them one after the other.`,
  );
}

function invalid(problems: string[]): Trouble {
  return new Trouble('invalid', { reason: 'InvalidRequest', message: abridge(problems).join('\n') });
}
