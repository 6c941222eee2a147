import pMap from 'p-map';
import type { Drained, DrainOptions } from '../../api/activities.js';
import { type Finding, Trouble } from '../../api/finding.js';
import { done, type Outcome, waiting } from '../../api/outcome.js';
import type { NodeRef } from '../../api/plan.js';
import { claimReboots, type Intent } from '../../api/stages.js';
import { describeBudgetCommand, kubectl } from '../../domain/commands.js';
import type { Claim } from '../../domain/node/claim.js';
import { newClaim, purposeOf, servesFor } from '../../domain/node/claim-rules.js';
import { mustLeave } from '../../domain/node/drain.js';
import { isStillWanted } from '../../domain/node/expectation.js';
import { standingFaults } from '../../domain/node/readiness.js';
import { matchesSelector } from '../../domain/request/selector.js';
import { hasStatus } from '../../kubernetes/errors.js';
import { recordEvent } from '../../kubernetes/events.js';
import { type ClusterNode, withClaim, writeClaim } from '../../kubernetes/nodes.js';
import { deletePod, evict, lingeringVolumes, listPodsOn, type Pod } from '../../kubernetes/pods.js';
import type { Clusters } from '../../operations/clusters.js';
import { readsAsPlanned } from '../../operations/expectation.js';
import { requireNode } from '../../operations/node.js';
import { unavailableWorkers } from '../../operations/watch.js';
import { readStage } from '../../talos/boot.js';
import { type ActivityContext, defineActivity } from '../activity.js';
import { requireLock } from '../cluster/lock.js';

type Context = Omit<ActivityContext, 'memory'>;

const EVICTIONS_AT_ONCE = 16;

export function drainActivities(clusters: Clusters) {
  return {
    drainNode: defineActivity(
      clusters,
      async (
        context,
        { intent, drain }: { intent: Intent; drain: DrainOptions },
      ): Promise<Outcome<Drained | 'changed'>> => {
        const { cluster } = context;
        const claimed = await claimNode(context, intent, drain !== undefined);
        if (!claimed) return done('changed');
        const { node, claim } = claimed;
        const { causes, staying } = await clearNode(context, node, claim, drain);
        if (causes.length > 0) return waiting(...causes);

        const checkVolumes = drain?.enabled && drain.waitForVolumes;
        const volumes = checkVolumes ? await lingeringVolumes(cluster.kubernetes, node.name, staying) : [];
        const { down } = await unavailableWorkers(cluster, []);
        return done({ claim, volumes: volumes.length > 0, down });
      },
    ),

    awaitVolumes: defineActivity(clusters, async ({ cluster: { kubernetes } }, { name }: NodeRef) => {
      const volumes = await lingeringVolumes(kubernetes, name, await listPodsOn(kubernetes, name));
      if (volumes.length === 0) return done();
      return waiting({
        reason: 'VolumeAttached',
        message: `${name} still has ${some(volumes)} attached.`,
        node: name,
        commands: [kubectl('See the volumes', 'get', 'volumeattachments')],
      });
    }),
  };
}

/** Returns nothing if the node is no longer as planned. A drain can last for days, so every look asks. */
async function claimNode(context: Context, intent: Intent, cordon: boolean) {
  const { cluster, call } = context;
  const node = withClaim(await requireNode(cluster, intent.node.name));
  const to = purposeOf(intent);
  if (!to || !isStillWanted(intent, node)) return undefined;
  const held = servesFor(node.claim, to) ? node.claim : undefined;
  // Only a boot changes what Talos runs.
  if (held && !held.sent && held.bootId === node.bootId) return { node, claim: held };
  if (!(await readsAsPlanned(cluster, node, intent))) return undefined;
  if (held?.sent && held.run === call.run) return { node, claim: held };

  // An earlier run's cordon may have been lifted for weeks since, so no pod counts as having come in spite of it.
  const fresh = held?.sent ? { ...held, run: call.run } : newClaim(to, node, { run: call.run, cordon });
  const isMeasured = fresh.sent !== undefined || !claimReboots(to);
  const faults = fresh.faults ?? (isMeasured ? undefined : standingFaults(await readStage(cluster.machine(node))));
  await requireLock(context);
  const claim = { ...fresh, faults, cordonedAt: serverTimeOf(context) };
  const claimed = await writeClaim(cluster.kubernetes, node, claim, claim.cordoned || undefined);
  const message = `Belay is upgrading ${to.purpose} to ${to.version}.`;
  recordEvent(cluster.kubernetes, node, { reason: 'UpgradeStarted', message });
  return { node: claimed, claim };
}

function serverTimeOf({ cluster }: Context): string {
  return new Date(cluster.kubernetes.transport.serverTime).toISOString();
}

/**
 * One pass of a drain: puts back a cordon that someone lifted, and evicts whatever must leave. The node is clear when
 * there are no causes. It runs again just before a node is sent down, however long ago the drain was.
 */
export async function clearNode(
  context: Context,
  node: ClusterNode,
  claim: Claim,
  drain: DrainOptions,
): Promise<{ causes: Finding[]; staying: Pod[] }> {
  if (!drain?.enabled) return { causes: [], staying: [] };
  const { kubernetes } = context.cluster;
  if (!node.cordoned) {
    await requireLock(context);
    await writeClaim(kubernetes, node, { ...claim, cordonedAt: serverTimeOf(context), cordoned: true }, true);
    const message = `Someone lifted the cordon on ${node.name}, and Belay has put it back.`;
    return { causes: [{ reason: 'CordonLifted', message, node: node.name }], staying: [] };
  }
  // A claim of 0.1.0 has no time by the cluster's clock.
  const { cordonedAt = serverTimeOf(context) } = claim;
  if (!claim.cordonedAt) {
    await requireLock(context);
    await writeClaim(kubernetes, node, { ...claim, cordonedAt });
  }

  const pods = await listPodsOn(kubernetes, node.name);
  // A kubelet that is down never confirms that its pods have stopped.
  const givenUp = (pod: Pod) => !node.ready && pod.goneBy !== undefined && pod.goneBy < kubernetes.transport.serverTime;
  const leaving = pods.filter(
    (pod) => mustLeave(pod, Date.parse(cordonedAt)) && matchesSelector(drain.podSelector, pod.labels) && !givenUp(pod),
  );
  const running = leaving.filter((pod) => !pod.terminating);
  if (running.length > 0) await requireLock(context);
  const held = await pMap(running, (pod) => remove(context, node.name, pod, drain.force), {
    concurrency: EVICTIONS_AT_ONCE,
  });

  const budgets = new Map(held.flatMap((cause) => (cause ? [[cause.message, cause] as const] : [])));
  const stopping: Finding = {
    reason: 'PodsStopping',
    message: `Waiting for ${some(leaving.map((pod) => `${pod.namespace}/${pod.name}`))} to stop.`,
    node: node.name,
    commands: [kubectl('See the pods', 'get', 'pods', '-A', '--field-selector', `spec.nodeName=${node.name}`)],
  };
  const causes = budgets.size > 0 ? [...budgets.values()] : leaving.length > 0 ? [stopping] : [];
  return { causes, staying: pods.filter((pod) => !leaving.includes(pod)) };
}

/** Evicts a pod, and returns what holds it, if anything does. */
async function remove({ cluster, call, signal }: Context, node: string, pod: Pod, force: string[]) {
  signal.throwIfAborted();
  const { namespace } = pod;
  const eviction = await evict(cluster.kubernetes, pod).catch((error: unknown) => {
    if (!hasStatus(error, 500) || error.severity !== 'needs-person') throw error;
    throw new Trouble('needs-person', {
      reason: 'OverlappingBudgets',
      message: `${namespace}/${pod.name} matches more than one PodDisruptionBudget, so it can never be evicted.`,
      node,
      commands: [kubectl('See the budgets', '-n', namespace, 'get', 'pdb', '-o', 'wide')],
    });
  });
  if (eviction.kind === 'accepted') return undefined;

  const { budget } = eviction;
  if (call.late && force.includes(`${namespace}/${budget}`)) {
    await deletePod(cluster.kubernetes, pod);
    return undefined;
  }
  return {
    reason: budget ? 'DisruptionBudget' : 'EvictionRefused',
    message: budget ? `${namespace}/${budget} allows 0 disruptions` : `${namespace}/${pod.name}: ${eviction.detail}`,
    node,
    commands: [
      budget
        ? describeBudgetCommand(namespace, budget)
        : kubectl('See the pod', '-n', namespace, 'describe', 'pod', pod.name),
    ],
  } satisfies Finding;
}

function some(names: string[], most = 5): string {
  return names.slice(0, most).join(', ') + (names.length > most ? ` and ${names.length - most} more` : '');
}
