import { log } from '@temporalio/activity';
import pMap from 'p-map';
import { type Finding, Trouble } from '../../api/finding.js';
import { blocked, done, type Outcome, waiting } from '../../api/outcome.js';
import type { NodeRef } from '../../api/plan.js';
import {
  describeCommand,
  describeDifferences,
  isSubstantial,
  type KubeObject,
  nameOf,
  type ObjectId,
} from '../../domain/manifests/diff.js';
import { isWorkload } from '../../domain/manifests/rollout.js';
import type { Request } from '../../domain/request/request.js';
import { type Change, deleteObject, ManifestWriter, type Placed } from '../../kubernetes/manifests.js';
import { findLeftovers, objectionToPruning, updateInventory } from '../../kubernetes/manifests-inventory.js';
import { checkRollout } from '../../kubernetes/manifests-rollout.js';
import type { Cluster, Clusters } from '../../operations/clusters.js';
import { chooseMode, readManifests } from '../../operations/manifests-source.js';
import { type ActivityContext, defineActivity } from '../activity.js';
import { requireLock } from './lock.js';

type Options = NonNullable<Request['kubernetes']>['manifests'];

export interface ManifestSync {
  /** The control planes. */
  nodes: NodeRef[];
  /** The hop's Kubernetes version. */
  version: string;
  manifests: Options;
}

interface Memory {
  /** Set once every object is in step. From then on the attempt only waits. */
  workloads: Placed[];
  warnings: Finding[];
}

const DRY_RUNS_AT_ONCE = 8;
/** Keeps a payload small when a whole chart differs. */
const MAX_FINDINGS = 20;

const NO_INVENTORY: Finding = {
  reason: 'NotPruned',
  message: "Nothing was pruned: that takes Talos' inventory, which is kept once every node runs Talos 1.13 or newer.",
};

export function manifestActivities(clusters: Clusters) {
  return {
    /** Brings the cluster in step with Talos' bootstrap manifests and waits for their workloads. Gives warnings. */
    syncManifests: defineActivity(clusters, async (context: ActivityContext<Memory>, input: ManifestSync) => {
      const { cluster, memory } = context;
      if (!memory.workloads) {
        const synced = await sync(context, input);
        if (synced.kind !== 'done') return synced;
        // Unchanged ones too: an earlier attempt may have changed them.
        memory.workloads = synced.value.filter(({ desired }) => isWorkload(desired));
      }
      const unmet = await Promise.all(
        memory.workloads.map((workload) => checkRollout(cluster.kubernetes, cluster.nodes, workload)),
      );
      const findings = unmet.filter((finding) => finding !== undefined);
      return findings.length > 0 ? waiting(...capped(findings)) : done(capped(memory.warnings ?? []));
    }),
  };
}

/** What a sync would do to the objects as they are now, as warnings for a plan. Changes nothing. */
export async function diffManifests(cluster: Cluster, controlPlanes: NodeRef[], options: Options): Promise<Finding[]> {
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

async function sync(
  context: ActivityContext<Memory>,
  { nodes, version, manifests }: ManifestSync,
): Promise<Outcome<Placed[]>> {
  const { cluster } = context;
  const [objects, mode] = await Promise.all([readManifests(cluster, nodes, version), chooseMode(cluster)]);
  const writer = new ManifestWriter(cluster.kubernetes, mode, manifests.recreate);
  const placed: Placed[] = [];
  const early: Finding[] = [];

  // A custom resource can be judged only by its new definition.
  const isDefinition = ({ kind }: KubeObject) => kind === 'CustomResourceDefinition';
  for (const stage of [objects.filter(isDefinition), objects.filter((object) => !isDefinition(object))]) {
    const changes = await assess(writer, stage);
    const refusals = changes.flatMap((change) => (change.kind === 'refused' ? change.finding : []));
    if (refusals.length > 0) return blocked(...capped(refusals));

    for (const change of changes) {
      if ('finding' in change) early.push(change.finding);
      else placed.push(await write(context, writer, change));
    }
  }
  if (early.length > 0) return waiting(...capped(early));

  const ids = placed.map(({ id }) => id);
  if (mode === 'apply') await settleInventory(context, ids, manifests.prune);
  else if (manifests.prune) warn(context, NO_INVENTORY);
  return done(placed);
}

function assess(writer: ManifestWriter, objects: KubeObject[]): Promise<Change[]> {
  return pMap(objects, (object) => writer.assess(object), { concurrency: DRY_RUNS_AT_ONCE });
}

async function write(
  context: ActivityContext<Memory>,
  writer: ManifestWriter,
  change: Extract<Change, Placed>,
): Promise<Placed> {
  if (change.kind === 'none') return change;
  await requireLock(context);
  await writer.write(change);
  if (change.kind === 'replace' || change.kind === 'recreate') {
    const [reason, what] =
      change.kind === 'replace' ? ['ManifestReplaced', 'replaced whole'] : ['ManifestRecreated', 'created anew'];
    const message = `${nameOf(change.id)} was ${what}, since its update was rejected: ${change.cause}.`;
    warn(context, { reason, message, remedy: describeCommand(change.id) });
  }
  return change;
}

/** A key is added only once its object exists, since Talos never creates a listed one, and dropped once it is gone. */
async function settleInventory(context: ActivityContext<Memory>, desired: ObjectId[], prune: boolean): Promise<void> {
  const { kubernetes } = context.cluster;
  const drop: string[] = [];
  for (const { key, object } of await findLeftovers(kubernetes, desired)) {
    const objection = object && objectionToPruning(object.id, object.live, prune);
    if (objection) {
      warn(context, objection);
      continue;
    }
    if (object) {
      await requireLock(context);
      await deleteObject(kubernetes, object.path, object.live);
      const message = `${nameOf(object.id)} was deleted, since it is no longer among Talos' manifests.`;
      warn(context, { reason: 'ManifestPruned', message });
    }
    drop.push(key);
  }
  await updateInventory(kubernetes, { add: desired, drop }, () => requireLock(context));
}

/** Logged as well, because the memory of an attempt that ends while workloads roll out is lost. */
function warn({ memory }: ActivityContext<Memory>, warning: Finding): void {
  memory.warnings ??= [];
  if (memory.warnings.some(({ message }) => message === warning.message)) return;
  memory.warnings.push(warning);
  log.warn(warning.message, { reason: warning.reason });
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
    remedy: describeCommand(id),
  };
}

function capped(findings: Finding[]): Finding[] {
  const [last, ...rest] = findings.slice(MAX_FINDINGS - 1);
  if (!last || rest.length === 0) return findings;
  return [...findings.slice(0, MAX_FINDINGS - 1), { ...last, message: `${last.message} (And ${rest.length} more.)` }];
}
