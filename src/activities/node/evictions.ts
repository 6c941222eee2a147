import pMap from 'p-map';
import { distinct, type Finding, Trouble } from '../../api/finding.js';
import { allows, type Budget, guards } from '../../domain/node/disruption.js';
import { nameOf, type Refusal } from '../../domain/node/drain.js';
import { aboutRefusal } from '../../domain/node/drain-findings.js';
import { deadlockOf, serves } from '../../domain/preflight/node-webhooks.js';
import { canMoveAmong } from '../../domain/preflight/placement.js';
import { listNodeWebhooks } from '../../kubernetes/admission.js';
import type { Kubernetes } from '../../kubernetes/client.js';
import { type ClusterNode, listNodes } from '../../kubernetes/nodes.js';
import { listPlacedPods } from '../../kubernetes/placed-pods.js';
import { deletePod, type Pod } from '../../kubernetes/pods.js';
import type { StepContext } from '../activity.js';
import { requireLock } from '../cluster/lock.js';
import { DrainPace } from './drain-pace.js';

const EVICTIONS_AT_ONCE = 16;

export interface Evictions {
  node: ClusterNode;
  pods: Pod[];
  budgets: Budget[];
  /** The nodes that began before this one, and may go down at any moment. */
  ahead: string[];
  /** Whether other pods of the node are stopping. */
  isStopping: boolean;
  /** The budgets that the request names, and whether it is time to override them. */
  force: string[];
  isForceDue: boolean;
}

/** Evicts pods, and returns what holds those that are not on their way. */
export async function evictAll(context: StepContext, evictions: Evictions): Promise<Finding[]> {
  const { cluster, signal } = context;
  const { node, pods, budgets } = evictions;
  if (pods.length === 0) return [];
  const deadlocks = await findDeadlocks(cluster.kubernetes, evictions);
  if (deadlocks.length > 0) return deadlocks;
  await requireLock(context);

  const evict = async (pod: Pod) => {
    signal.throwIfAborted();
    return { pod, refusal: await DrainPace.of(cluster, node.name).evict(pod, budgets) };
  };
  const answers = await pMap(pods, evict, { concurrency: EVICTIONS_AT_ONCE });

  // A deletion asks no budget. One that was not named counts on having its reading to itself, so its pods go one at a time.
  let isReadingSpent = evictions.isStopping || evictions.ahead.length > 0 || answers.some(({ refusal }) => !refusal);
  const force = async (pod: Pod, refusal: Refusal): Promise<Refusal | undefined> => {
    const own = budgets.filter((budget) => guards(budget, pod));
    const unnamed = own.filter((budget) => !evictions.force.includes(nameOf(budget)));
    const isNamed = unnamed.length < own.length;
    if (!isNamed && refusal.by === 'two-budgets')
      throw new Trouble('needs-person', aboutRefusal(refusal, node.name, pod));
    const isFree = unnamed.every((budget) => !isReadingSpent && allows(budget, [pod]));
    if (refusal.by === 'other' || !isNamed || !evictions.isForceDue || !isFree) return refusal;
    isReadingSpent = true;
    signal.throwIfAborted();
    return deletePod(cluster.kubernetes, pod);
  };
  const held: Finding[] = [];
  for (const { pod, refusal } of answers) {
    const standing = refusal && (await force(pod, refusal));
    if (standing) held.push(aboutRefusal(standing, node.name, pod));
  }
  return distinct(held);
}

/** The plan has looked for these, but pods move, and other nodes are cordoned now. */
async function findDeadlocks(kubernetes: Kubernetes, { node, pods, ahead }: Evictions): Promise<Finding[]> {
  const atStake = (await listNodeWebhooks(kubernetes)).filter((webhook) => pods.some((pod) => serves(webhook, pod)));
  if (atStake.length === 0) return [];
  const { nodes } = await listNodes(kubernetes);
  const leaving = new Set(pods.filter((pod) => !pod.bypassesCordon).map(({ uid }) => uid));
  const found = atStake.map(async (webhook) => {
    const neighbours = await listPlacedPods(kubernetes, webhook.namespace);
    const canMove = canMoveAmong(nodes, neighbours);
    return deadlockOf(
      webhook,
      node,
      neighbours,
      (pod) => ahead.includes(pod.node) || (leaving.has(pod.uid) && !canMove(pod)),
    );
  });
  return (await Promise.all(found)).flat();
}
