import pMap from 'p-map';
import type { Finding } from '../api/finding.js';
import { listManifestsCommand } from '../domain/commands.js';
import { idOf, inApplyOrder, inventoryKey, isNamed, type KubeObject, typeOf } from '../domain/manifests/diff.js';
import { type Candidate, describeLeft, findLeft } from '../domain/manifests/left.js';
import { HELM_RELEASE } from '../domain/manifests/takeover.js';
import type { Request } from '../domain/request/request.js';
import type { Kubernetes } from '../kubernetes/client.js';
import { type ManifestWriter, readObject } from '../kubernetes/manifests.js';
import { listHelmReleases } from '../kubernetes/manifests-helm.js';
import { findLeftovers, type Leftover, listInventory } from '../kubernetes/manifests-inventory.js';
import type { Rendered } from './manifests-source.js';

export type ManifestOptions = NonNullable<Request['kubernetes']>['manifests'];

/** What is still Talos' to manage. */
export interface Survey {
  /** In the order in which to write them. */
  objects: KubeObject[];
  leftovers: Leftover[];
  /** They name the rest. */
  warnings: Finding[];
}

const READS_AT_ONCE = 8;

/** Reads every object before any is judged, since one that was taken over speaks for those that came with it. */
export async function survey(
  kubernetes: Kubernetes,
  writer: ManifestWriter,
  rendered: Rendered[],
  { exclude = [], recreate = [] }: Partial<ManifestOptions>,
  mayLower: boolean,
): Promise<Survey> {
  const read = async ({ source, manifest }: Rendered): Promise<Candidate & Rendered> => {
    const placed = await writer.place(manifest);
    if (!placed) return { id: idOf(manifest), source, manifest };
    return { id: placed.id, source, manifest: placed.desired, live: await readObject(kubernetes, placed.path) };
  };
  const wanted = await pMap(rendered, read, { concurrency: READS_AT_ONCE });
  const listed = writer.mode === 'apply' ? await listInventory(kubernetes) : [];
  const leftovers = await findLeftovers(
    kubernetes,
    listed,
    wanted.map(({ id }) => id),
  );

  const candidates: Candidate[] = [...wanted, ...leftovers.flatMap(({ object }) => object ?? [])];
  const mentionsHelm = candidates.some(({ live }) => live?.metadata.annotations?.[HELM_RELEASE]);
  const helmReleases = mentionsHelm ? await listHelmReleases(kubernetes) : [];
  const left = findLeft(candidates, { exclude, mayLower, helmReleases });
  for (const job of wanted.filter((one) => !left.has(one) && typeOf(one.manifest) === 'Job.batch')) {
    if (job.live || !listed.includes(inventoryKey(job.id)) || isNamed(job.id, recreate)) continue;
    left.set(job, 'a Job that has run and was deleted. To run it again, add it to kubernetes.manifests.recreate');
  }

  const unknown = exclude.filter((name) => !candidates.some(({ id }) => isNamed(id, [name])));
  return {
    objects: inApplyOrder(wanted.filter((one) => !left.has(one)).map(({ manifest }) => manifest)),
    leftovers: leftovers.filter(({ object }) => !object || !left.has(object)),
    warnings: [...describeLeft(left), ...unknown.map(notExcluded)],
  };
}

function notExcluded(name: string): Finding {
  return {
    reason: 'NotExcluded',
    message: `kubernetes.manifests.exclude names ${name}, which is not among Talos' manifests. Write Kind/namespace/name, or Kind/name for an object that has no namespace.`,
    commands: [listManifestsCommand()],
  };
}
