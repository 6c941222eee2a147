import { DEFAULT_TASK_QUEUE } from '../../src/api/cluster-upgrade.js';
import { FLEET_WORKFLOW_TYPE, fleetIdOf } from '../../src/api/fleet-upgrade.js';
import type { FakeCluster } from './fake-cluster.js';
import { type FakeEnvironment, FakeRun, until } from './fake-environment.js';

export const REQUEST = { talos: 'v1.13.9' };

type WaveOf = { clusters: FakeCluster[] } & Record<string, unknown>;

/** Clusters of one node each. */
export function smallClusters(testEnv: FakeEnvironment, count: number): FakeCluster[] {
  return Array.from({ length: count }, () => testEnv.cluster({ workers: 0 }));
}

/** A fleet that is named after its first cluster. A wave may be just its clusters. */
export function fleetOf(waves: (FakeCluster[] | WaveOf)[], more: object = {}) {
  const written = waves
    .map((wave) => (Array.isArray(wave) ? { clusters: wave } : wave))
    .map((wave) => ({ ...wave, clusters: wave.clusters.map(({ name }) => name) }));
  return { name: `from-${written[0].clusters[0]}`, request: REQUEST, waves: written, ...more };
}

export async function startFleet(
  { client }: FakeEnvironment,
  input,
  workflowId = fleetIdOf(input.name),
  memo?: object,
) {
  const options = { workflowId, taskQueue: DEFAULT_TASK_QUEUE, args: [input], memo };
  return new FakeRun(client, await client.workflow.start(FLEET_WORKFLOW_TYPE, options));
}

/** Stops a cluster's run half way. `reached` waits until it is there. */
export function holdHalfWay(cluster: FakeCluster, step = 'verify cp-1') {
  return { release: cluster.hold(step), reached: () => until(() => cluster.reached.has(step)) };
}

/** The step of each cluster, in order. */
export function stepsOf(progress): string[] {
  return progress.clusters.map(({ step }) => step);
}
