import pMap from 'p-map';
import { type Finding, Trouble } from '../api/finding.js';
import type { NodeRef } from '../api/plan.js';
import {
  describeCommand,
  describeDifferences,
  isSubstantial,
  type KubeObject,
  nameOf,
  type ObjectId,
  typeOf,
} from '../domain/manifests/diff.js';
import { type Change, ManifestWriter } from '../kubernetes/manifests.js';
import { objectionToPruning } from '../kubernetes/manifests-inventory.js';
import type { Cluster } from './clusters.js';
import { chooseMode, readManifests } from './manifests-source.js';
import { type ManifestOptions, survey } from './manifests-survey.js';

const DRY_RUNS_AT_ONCE = 8;
/** Keeps a payload small when a whole chart differs. */
const MAX_FINDINGS = 20;

/** What a sync would do to the objects as they are now, as warnings for a plan. Changes nothing. */
export async function diffManifests(
  cluster: Cluster,
  controlPlanes: NodeRef[],
  options: ManifestOptions,
  mayLower = false,
): Promise<Finding[]> {
  try {
    const [rendered, mode] = await Promise.all([readManifests(cluster, controlPlanes), chooseMode(cluster)]);
    const writer = new ManifestWriter(cluster.kubernetes, mode, options.recreate);
    const { objects, leftovers, warnings } = await survey(cluster.kubernetes, writer, rendered, options, mayLower);
    const changes = await assess(writer, objects);
    const kept = changes.flatMap((change) => ('kept' in change && change.kept) || []);
    const pruned = leftovers.flatMap(({ object }) =>
      object ? (objectionToPruning(object.id, options.prune) ?? differs(object.id, 'delete it')) : [],
    );
    return capped([...warnings, ...changes.flatMap((change) => forecast(change) ?? []), ...kept, ...pruned]);
  } catch (error) {
    if (!(error instanceof Trouble)) throw error;
    const message = `The bootstrap manifests could not be compared with the cluster. ${error.message}`;
    return [{ ...error.finding, reason: 'ManifestsUnchecked', message }];
  }
}

export function assess(writer: ManifestWriter, objects: KubeObject[]): Promise<Change[]> {
  const services = objects.filter((object) => typeOf(object) === 'Service.');
  return pMap(objects, (object) => writer.assess(object, services), { concurrency: DRY_RUNS_AT_ONCE });
}

function forecast(change: Change): Finding | undefined {
  switch (change.kind) {
    case 'none':
      return undefined;
    case 'create':
      return differs(change.id, 'create it');
    case 'update': {
      const found = change.differences.filter(isSubstantial);
      return found.length > 0 ? differs(change.id, `change ${describeDifferences(found)}`) : undefined;
    }
    case 'replace':
      return differs(change.id, `replace it, and change ${describeDifferences(change.differences)}`);
    case 'recreate':
      return differs(change.id, `delete it and create it anew (${change.cause})`);
    default:
      return change.finding;
  }
}

function differs(id: ObjectId, effect: string): Finding {
  return {
    reason: 'ManifestDiffers',
    message: `${nameOf(id)} differs from Talos' manifests. The sync (kubernetes.manifests.sync) will ${effect}.`,
    commands: [describeCommand(id)],
  };
}

/** Each reason has its own share, so that many changes do not hide what is left alone, or deleted. */
export function capped(findings: Finding[]): Finding[] {
  return findings.flatMap((finding) => {
    const alike = findings.filter(({ reason }) => reason === finding.reason);
    const [place, rest] = [alike.indexOf(finding) + 1, alike.length - MAX_FINDINGS];
    if (place > MAX_FINDINGS) return [];
    return place === MAX_FINDINGS && rest > 0
      ? { ...finding, message: `${finding.message} (And ${rest} more.)` }
      : finding;
  });
}
