import { log } from '@temporalio/activity';
import { CancelledFailure } from '@temporalio/common';
import { z } from 'zod';
import type { Activities, ManifestSync } from '../../api/activities.js';
import type { Finding } from '../../api/finding.js';
import { blocked, blockedUntilFixed, done, type Outcome, waiting } from '../../api/outcome.js';
import type { NodeRef } from '../../api/plan.js';
import type { Reason } from '../../api/reasons.js';
import { findingSchema } from '../../domain/carried/shared.js';
import { versionOfImage } from '../../domain/installer/image-reference.js';
import {
  describeCommand,
  idOf,
  isProxy,
  KUBE_PROXY,
  type KubeObject,
  nameOf,
  type ObjectId,
} from '../../domain/manifests/diff.js';
import { isWorkload } from '../../domain/manifests/rollout.js';
import { lowersUnasked } from '../../domain/node/expectation.js';
import { type Change, deleteObject, ManifestWriter, type Placed } from '../../kubernetes/manifests.js';
import { type Leftover, objectionToPruning, updateInventory } from '../../kubernetes/manifests-inventory.js';
import { readProxy } from '../../kubernetes/manifests-proxy.js';
import { checkRollout } from '../../kubernetes/manifests-rollout.js';
import type { Cluster, Clusters } from '../../operations/clusters.js';
import { configuredImages } from '../../operations/machine-config.js';
import { assess, capped } from '../../operations/manifests-diff.js';
import { chooseMode, readManifests } from '../../operations/manifests-source.js';
import { survey } from '../../operations/manifests-survey.js';
import { type ActivityContext, defineActivity, leaveNote, noteOf } from '../activity.js';
import { requireLock } from './lock.js';

interface Memory {
  /** Set once every object is in step. From then on the attempt only waits. */
  workloads: Placed[];
}

const NO_INVENTORY: Finding = {
  reason: 'NotPruned',
  message: "Nothing was pruned: that takes Talos' inventory, which is kept once every node runs Talos 1.13 or newer.",
};

export function manifestActivities(clusters: Clusters): Pick<Activities, 'syncManifests'> {
  const syncAndWait = defineActivity(clusters, look);
  return {
    /** Brings the cluster in step with Talos' manifests, and waits for their workloads. However it ends, it reports. */
    async syncManifests(call, input) {
      const outcome = await syncAndWait(call, input).catch((error: unknown) => {
        if (error instanceof CancelledFailure && reports().length > 0) return waiting();
        throw error;
      });
      return outcome.kind === 'done' ? outcome : { ...outcome, findings: [...outcome.findings, ...capped(reports())] };
    },
  };
}

async function look(context: ActivityContext<Memory>, input: ManifestSync): Promise<Outcome<Finding[] | 'changed'>> {
  const { cluster, memory } = context;
  if (!memory.workloads) {
    if (!(await isStillAt(cluster, input))) return done('changed');
    const synced = await sync(context, input);
    if (synced.kind !== 'done') return synced;
    // Unchanged ones too: an earlier attempt may have changed them.
    memory.workloads = synced.value.filter(({ desired }) => isWorkload(desired));
  }
  const unmet = await Promise.all(
    memory.workloads.map((workload) => checkRollout(cluster.kubernetes, cluster.nodes, workload)),
  );
  const findings = unmet.filter((finding) => finding !== undefined);
  return findings.length > 0 ? waiting(...capped(findings)) : done(capped(reports()));
}

/** The manifests follow the machine configs, which someone may have moved on since the plan was made. */
async function isStillAt(cluster: Cluster, { nodes, version }: ManifestSync): Promise<boolean> {
  const isAt = async (node: NodeRef) => {
    const images = await configuredImages(cluster.machine(node));
    const { image = '' } = images[images['kube-proxy'].disabled ? 'kube-apiserver' : 'kube-proxy'];
    return (versionOfImage(image) ?? version) === version;
  };
  return (await Promise.all(nodes.map(isAt))).every(Boolean);
}

/** Talos' rendering is not always the newest: someone may have set the DaemonSet by hand. */
async function loweringOf(cluster: Cluster, objects: KubeObject[], input: ManifestSync): Promise<Finding | undefined> {
  if (!objects.map(idOf).some(isProxy)) return undefined;
  const running = versionOfImage((await readProxy(cluster.kubernetes)).proxyImage ?? '');
  if (!lowersUnasked(input, running)) return undefined;
  return {
    reason: 'Downgrade',
    message:
      `The sync would take kube-proxy from ${running} down to ${input.version}. ` +
      `Add allow: [downgrade] to the request, or ${nameOf(KUBE_PROXY)} to kubernetes.manifests.exclude.`,
    commands: [describeCommand(KUBE_PROXY)],
  };
}

async function sync(context: ActivityContext<Memory>, input: ManifestSync): Promise<Outcome<Placed[]>> {
  const { nodes, version, manifests } = input;
  const { cluster } = context;
  const mayLower = input.mayLower && cluster.trust.allows('downgrade');
  const [rendered, mode] = await Promise.all([readManifests(cluster, nodes, version), chooseMode(cluster)]);
  const writer = new ManifestWriter(cluster.kubernetes, mode, manifests.recreate);
  const { objects, leftovers, warnings } = await survey(cluster.kubernetes, writer, rendered, manifests, mayLower);
  const lowering = await loweringOf(cluster, objects, { ...input, mayLower });
  if (lowering && input.mayLower)
    return blockedUntilFixed(cluster.trust.refusal('Lowering kube-proxy', 'skip the sync'));
  if (lowering) return blockedUntilFixed(lowering);
  warnings.forEach(report);
  const placed: Placed[] = [];
  const early: Finding[] = [];

  // A custom resource can be judged only by its new definition.
  const isDefinition = ({ kind }: KubeObject) => kind === 'CustomResourceDefinition';
  for (const stage of [objects.filter(isDefinition), objects.filter((object) => !isDefinition(object))]) {
    const changes = await assess(writer, stage);
    const refusals = changes.flatMap((change) => (change.kind === 'refused' ? change.finding : []));
    if (refusals.length > 0) return blocked(...capped(refusals));

    for (const change of changes) {
      if (change.kind === 'left') report(change.finding);
      else if ('finding' in change) early.push(change.finding);
      else placed.push(await write(context, writer, change));
    }
  }
  if (early.length > 0) return waiting(...capped(early));

  const ids = placed.map(({ id }) => id);
  if (mode === 'apply') await settleInventory(context, ids, leftovers, manifests.prune);
  else if (manifests.prune) report(NO_INVENTORY);
  return done(placed);
}

async function write(
  context: ActivityContext<Memory>,
  writer: ManifestWriter,
  change: Extract<Change, Placed>,
): Promise<Placed> {
  if (change.kept) report(change.kept);
  if (change.kind === 'none') return change;
  await requireLock(context);
  await writer.write(change);
  if (change.kind === 'replace' || change.kind === 'recreate') {
    const [reason, what]: [Reason, string] =
      change.kind === 'replace' ? ['ManifestReplaced', 'replaced whole'] : ['ManifestRecreated', 'created anew'];
    const message = `${nameOf(change.id)} was ${what}, since its update was rejected: ${change.cause}.`;
    report({ reason, message, commands: [describeCommand(change.id)] });
  }
  return change;
}

/** A key is added only once its object exists, since Talos never creates a listed one, and dropped once it is gone. */
async function settleInventory(
  context: ActivityContext<Memory>,
  synced: ObjectId[],
  leftovers: Leftover[],
  prune: boolean,
): Promise<void> {
  const { kubernetes } = context.cluster;
  const drop: string[] = [];
  for (const { key, object } of leftovers) {
    const objection = object && objectionToPruning(object.id, prune);
    if (objection) {
      report(objection);
      continue;
    }
    if (object) {
      await requireLock(context);
      await deleteObject(kubernetes, object.path, object.live);
      const message = `${nameOf(object.id)} was deleted, since it is no longer among Talos' manifests.`;
      report({ reason: 'ManifestPruned', message });
    }
    drop.push(key);
  }
  await updateInventory(kubernetes, { add: synced, drop }, () => requireLock(context));
}

/** Kept in the activity's note, which the next attempt finds if this worker dies. */
function report(finding: Finding): void {
  const earlier = reports();
  if (earlier.some(({ message }) => message === finding.message)) return;
  leaveNote([...earlier, finding]);
  log.warn(finding.message, { reason: finding.reason });
}

function reports(): Finding[] {
  return z.array(findingSchema).default([]).parse(noteOf());
}
