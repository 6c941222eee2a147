import { setTimeout as sleep } from 'node:timers/promises';
import pMap from 'p-map';
import type { Claim } from '../../api/claim.js';
import { done, waiting } from '../../api/outcome.js';
import { unpack } from '../../api/packed.js';
import type { Comparison, RegressionActivities } from '../../api/regression.js';
import { describeNodeCommand } from '../../domain/commands.js';
import { type Inventory, inventoryOf, NO_WORKINGS } from '../../domain/node/inventory.js';
import {
  absentDaemonSets,
  inventoryLosses,
  type Loss,
  machineLosses,
  type Return,
  servingDaemons,
} from '../../domain/node/losses.js';
import { awaitedUnder, claimWhileAwaited, judgeReturn, judgeSoaked, recovering } from '../../domain/node/regression.js';
import { type ClusterNode, claimOf, withClaim, writeClaim } from '../../kubernetes/nodes.js';
import { readPlacements, readWorkings } from '../../kubernetes/workings.js';
import type { Cluster, Clusters } from '../../operations/clusters.js';
import { nodeOrSuccessor, readBooted, requireNode } from '../../operations/node.js';
import { type ActivityContext, defineActivity } from '../activity.js';
import { requireLock } from '../cluster/lock.js';
import { amendClaim } from './claims.js';

type Context = ActivityContext<{ since: number }>;

/** The longest that pods are watched before their Ready is believed. */
const STEADY_MS = 10_000;
const CONCURRENCY = 24;

export function regressionActivities(clusters: Clusters): RegressionActivities {
  return {
    takeInventory: defineActivity(clusters, async ({ cluster }, { node: { name }, earlier }) => {
      const node = await requireNode(cluster, name);
      const workings = node.ready ? await readWorkings(cluster.kubernetes, node) : NO_WORKINGS;
      return done(inventoryOf(workings, earlier ?? awaitedUnder(claimOf(node))));
    }),

    compareNode: defineActivity(clusters, async (context: Context, comparison: Comparison) => {
      const { cluster, call, isFirstLook } = context;
      const { claim, inventory, onRegression } = comparison;
      const node = await nodeOrSuccessor(cluster, comparison.node);
      const machine = cluster.machine(node);
      // A kubelet reports its boot ID and its resources in one write.
      if (!node.ready || node.bootId !== (await machine.bootId())) {
        const message = `${node.name} was Ready, and its kubelet has stopped saying so.`;
        return waiting({ reason: 'NotReady', message, node: node.name, commands: [describeNodeCommand(node.name)] });
      }

      const isLetThrough = onRegression === 'warn' && claim?.before;
      const lost = {
        inventory: inventory ? await steadyLosses(context, node, inventory) : [],
        machine: isLetThrough ? machineLosses(node, claim, (await readBooted(cluster, machine)).system) : [],
      };
      const outcome = judgeReturn(node.name, lost, { ...call, onRegression, hasWaited: !isFirstLook });
      if (claim) await keepClaim(context, node, { ...comparison, claim }, lost.inventory.length > 0);
      else await claimKubelet(context, node, comparison, outcome.kind !== 'done');
      return outcome;
    }),

    compareSoaked: defineActivity(clusters, async (context: Context, { inventories, onRegression }) => {
      const lossesOf = async ([name, inventory]: [string, Inventory]): Promise<[string, Loss[]]> => {
        // The run has only just asked after those that are down or gone, and asks again after any wait.
        const node = await context.cluster.nodes.get(name);
        return [name, node?.ready ? await steadyLosses({ ...context, isFirstLook: true }, node, inventory) : []];
      };
      const nodes = unpack(inventories, (inventory, name): [string, Inventory] => [name, inventory]);
      return judgeSoaked(await pMap(nodes, lossesOf, { concurrency: CONCURRENCY }), { ...context.call, onRegression });
    }),
  };
}

async function keepClaim(
  context: Context,
  node: ClusterNode,
  comparison: Comparison & { claim: Claim },
  isLacking: boolean,
) {
  // The claim of a machine that has been renamed went with its old Node.
  if (node.name !== comparison.node.name) return;
  const claim = claimOf(node) ?? comparison.claim;
  const change = (isLacking || claim.recoveringOn) && recovering(claim, node.bootId);
  if (!change) return;
  await amendClaim(context, node.name, claim, { ...change, inventory: comparison.inventory ?? claim.inventory });
}

async function claimKubelet(context: Context, node: ClusterNode, comparison: Comparison, isAwaited: boolean) {
  const claim = claimWhileAwaited(withClaim(node), comparison, { run: context.call.run, isAwaited });
  if (claim === undefined) return;
  await requireLock(context);
  await writeClaim(context.cluster.kubernetes, node, claim);
}

/**
 * A pod with no probe is Ready for a moment each time that it starts, even if it always crashes. So pods must stay up for
 * as long as they were waited for, which costs a quick node nothing.
 */
async function steadyLosses(
  { cluster, memory, signal, isFirstLook }: Context,
  node: ClusterNode,
  inventory: Inventory,
) {
  memory.since ??= performance.now();
  const first = await readReturn(cluster, node);
  const losses = await lossesIn(cluster, inventory, first);
  const hasCrashed = servingDaemons(inventory, first).some((daemon) => daemon.hasCrashed);
  if (losses.length > 0 || (isFirstLook && !hasCrashed)) return losses;

  await sleep(hasCrashed ? STEADY_MS : Math.min(performance.now() - memory.since, STEADY_MS), undefined, { signal });
  const second = await readReturn(cluster, node);
  const running = second.running.filter((container) => first.running.includes(container));
  return lossesIn(cluster, inventory, { ...second, running });
}

async function readReturn(cluster: Cluster, host: ClusterNode): Promise<Return> {
  const [workings, running] = await Promise.all([
    readWorkings(cluster.kubernetes, host),
    cluster.machine(host).runningContainers(),
  ]);
  return { ...workings, host, running };
}

async function lossesIn({ kubernetes }: Cluster, inventory: Inventory, now: Return): Promise<Loss[]> {
  return inventoryLosses(inventory, now, await readPlacements(kubernetes, absentDaemonSets(inventory, now)));
}
