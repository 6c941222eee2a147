import type { DrainOptions } from '../../api/activities.js';
import type { Finding } from '../../api/finding.js';
import { claimReboots } from '../../api/stages.js';
import type { Claim } from '../../domain/node/claim.js';
import { type Exposure, guards, holdOf } from '../../domain/node/disruption.js';
import { type Fate, fateOf, nameOf } from '../../domain/node/drain.js';
import { aboutPods } from '../../domain/node/drain-findings.js';
import { listBudgets } from '../../kubernetes/budgets.js';
import type { Kubernetes } from '../../kubernetes/client.js';
import { type ClusterNode, writeClaim } from '../../kubernetes/nodes.js';
import { listPodsOn, type Pod } from '../../kubernetes/pods.js';
import type { StepContext } from '../activity.js';
import { requireLock } from '../cluster/lock.js';
import { DrainPace } from './drain-pace.js';
import { evictAll } from './evictions.js';

type Drain = NonNullable<DrainOptions>;

/** The node is clear when there are no causes. */
interface Clearance {
  causes: Finding[];
  /** The pods that are still on a node that is clear. */
  left?: Pod[];
  warnings?: Finding[];
}

/**
 * One pass of a drain: puts back a cordon that someone lifted, evicts whatever must leave, and asks the budgets of
 * whatever stays. It runs again just before a node is sent down, however long ago the drain was.
 */
export async function clearNode(
  context: StepContext,
  node: ClusterNode,
  claim: Claim,
  drain: DrainOptions,
  isForceDue: boolean,
): Promise<Clearance> {
  if (!drain) return { causes: [] };
  if (drain.enabled && !node.cordoned) return { causes: [await cordonAgain(context, node, claim)] };

  const pace = DrainPace.of(context.cluster, node.name);
  const question = JSON.stringify([claim, drain, isForceDue, context.call.retried]);
  const standing = await pace.standingCauses(question, context.signal);
  if (standing) return { causes: standing };

  const { watches, ...clearance } = await pass(context, node, claim, drain, isForceDue);
  if (clearance.causes.length > 0) pace.rest(question, clearance.causes, watches);
  else pace.forget();
  return clearance;
}

/** `watches` are what could clear its causes. */
async function pass(context: StepContext, node: ClusterNode, claim: Claim, drain: Drain, isForceDue: boolean) {
  const { kubernetes } = context.cluster;
  const { ahead = [], force } = drain;
  // The budgets are read first. Otherwise one could count on a pod that was not yet Ready when it was listed.
  const { budgets, watchIn } = await listBudgets(kubernetes);
  const { pods, watch } = await listPodsOn(kubernetes, node.name);
  const meeting = (fate: Fate) =>
    pods.filter((pod) => fateOf(pod, drain, claim.evictOnce?.includes(pod.uid) ?? false) === fate);
  const { awaited, overdue } = sortStopping(meeting('stops'), node, drain, kubernetes.transport.serverTime);
  const leaving = meeting('evicted');
  // A kubelet's restart stops no pod.
  const [staying, rivals] = claimReboots(claim) ? [meeting('stays'), ahead] : [[], []];

  const concerned = budgets.filter((budget) => [...leaving, ...staying].some((pod) => guards(budget, pod)));
  const binding = concerned.filter((budget) => !(isForceDue && force.includes(nameOf(budget))));
  const others = await podsAhead(kubernetes, binding.length > 0 ? rivals : [], drain);
  const holds = binding.flatMap((budget) => holdOf(budget, { node: node.name, staying, leaving, ahead: others }) ?? []);
  const free = leaving.filter((pod) => !holds.some((hold) => hold.pods.includes(pod)));
  const evictions = { node, pods: free, budgets, ahead, force, isForceDue, isStopping: awaited.length > 0 };
  const refusals = [...(await evictAll(context, evictions)), ...holds.map(({ cause }) => cause)];

  const waits = [
    ...aboutPods('EmptyDirData', node.name, meeting('kept')),
    ...aboutPods('HookOnNode', node.name, meeting('finishes')),
    ...aboutPods('PodsStopping', node.name, refusals.length > 0 ? [] : [...leaving, ...awaited]),
  ];
  const isHeld = refusals.some(({ reason }) => reason === 'DisruptionBudget');
  const namespaces = new Set(isHeld ? concerned.map(({ namespace }) => namespace) : []);
  return {
    causes: [...refusals, ...waits],
    left: pods,
    warnings: aboutPods('StopTimedOut', node.name, overdue),
    watches: [...[...namespaces].map(watchIn), ...(waits.length > 0 ? [watch] : [])],
  };
}

/** The terminating pods that are still waited for, and those that are past `drain.stopTimeout`. */
function sortStopping(pods: Pod[], { ready }: ClusterNode, { stopTimeout }: Drain, serverTime: number) {
  const isOverdue = ({ stopping }: Pod) =>
    stopping && stopTimeout !== undefined && serverTime > stopping.since + stopTimeout;
  // A kubelet that is down never confirms that its pods have stopped.
  const isUnconfirmed = ({ stopping }: Pod) => stopping && !ready && serverTime > stopping.deadline;
  return { awaited: pods.filter((pod) => !isOverdue(pod) && !isUnconfirmed(pod)), overdue: pods.filter(isOverdue) };
}

/** The UIDs of the pods that would come back in spite of a cordon. They are noted with it, to be evicted once. */
export async function podsToEvictOnce(kubernetes: Kubernetes, node: string): Promise<string[]> {
  const { pods } = await listPodsOn(kubernetes, node);
  return pods
    .filter((pod) => pod.bypassesCordon && !pod.mirror && pod.controller !== 'DaemonSet')
    .map(({ uid }) => uid);
}

async function cordonAgain(context: StepContext, node: ClusterNode, claim: Claim): Promise<Finding> {
  const { kubernetes } = context.cluster;
  const evictOnce = await podsToEvictOnce(kubernetes, node.name);
  await requireLock(context);
  await writeClaim(kubernetes, node, { ...claim, evictOnce, cordoned: true }, true);
  const message = `Someone lifted the cordon on ${node.name}, and Belay has put it back.`;
  return { reason: 'CordonLifted', message, node: node.name };
}

async function podsAhead(kubernetes: Kubernetes, nodes: string[], drain: Drain): Promise<Exposure['ahead']> {
  const pods = (await Promise.all(nodes.map((node) => listPodsOn(kubernetes, node)))).flatMap(({ pods }) => pods);
  const meeting = (fate: Fate) => pods.filter((pod) => fateOf(pod, drain, false) === fate);
  return { staying: meeting('stays'), leaving: meeting('evicted') };
}
