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
} from '../domain/manifests/diff.js';
import type { Request } from '../domain/request/request.js';
import { type Change, ManifestWriter } from '../kubernetes/manifests.js';
import { findLeftovers, objectionToPruning } from '../kubernetes/manifests-inventory.js';
import type { Cluster } from './clusters.js';
import { chooseMode, readManifests } from './manifests-source.js';

export type ManifestOptions = NonNullable<Request['kubernetes']>['manifests'];

const DRY_RUNS_AT_ONCE = 8;
/** Keeps a payload small when a whole chart differs. */
const MAX_FINDINGS = 20;

/** What a sync would do to the objects as they are now, as warnings for a plan. Changes nothing. */
export async function diffManifests(
  cluster: Cluster,
  controlPlanes: NodeRef[],
  options: ManifestOptions,
): Promise<Finding[]> {
  try {
    const writer = new ManifestWriter(cluster.kubernetes, await chooseMode(cluster), options.recreate);
    const changes = await assess(writer, await readManifests(cluster, controlPlanes));
    const ids = changes.map(({ id }) => id);
    const leftovers = writer.mode === 'apply' ? await findLeftovers(cluster.kubernetes, ids) : [];
    const pruned = leftovers.flatMap(({ object }) => {
      if (!object) return [];
      return objectionToPruning(object.id, object.live, options.prune) ?? differs(object.id, 'delete it');
    });
    return capped([...changes.flatMap((change) => forecast(change) ?? []), ...pruned]);
  } catch (error) {
    if (!(error instanceof Trouble)) throw error;
    const message = `The bootstrap manifests could not be compared with the cluster. ${error.message}`;
    return [{ ...error.finding, reason: 'ManifestsUnchecked', message }];
  }
}

export function assess(writer: ManifestWriter, objects: KubeObject[]): Promise<Change[]> {
  return pMap(objects, (object) => writer.assess(object), { concurrency: DRY_RUNS_AT_ONCE });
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

export function capped(findings: Finding[]): Finding[] {
  const [last, ...rest] = findings.slice(MAX_FINDINGS - 1);
  if (!last || rest.length === 0) return findings;
  return [...findings.slice(0, MAX_FINDINGS - 1), { ...last, message: `${last.message} (And ${rest.length} more.)` }];
}
