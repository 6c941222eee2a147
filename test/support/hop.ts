import { MockActivityEnvironment } from '@temporalio/testing';
import { DefaultLogger } from '@temporalio/worker';
import { Clusters, createActivities } from '../../src/activities/index.js';
import { writeLock } from '../../src/kubernetes/lease.js';
import type { ScenarioInput } from '../../src/lab/index.js';
import { startKubernetesTap } from './kubernetes-tap.js';
import { startTestLab } from './lab.js';

export type HopBench = Awaited<ReturnType<typeof startHopBench>>;

export const ONCE = { pollMs: 0 };

/** The step that takes a node to what a claim is `to` be for, under a request with no selector and no `allow`. */
export function intentOf(node: object, { purpose: part, ...to }: { purpose: string }, more: object = {}) {
  return { node, part, ...to, selector: '', mayLower: false, ...more };
}

/** One attempt at an activity, with no Temporal server. `client` stands in for what it would ask of one. */
export function attempt(info: object = {}, client?: object) {
  return new MockActivityEnvironment(info, { client, logger: new DefaultLogger('ERROR') });
}

/** A lab whose lock `run-1` holds, and the activities to call on it, which reach Kubernetes through a tap. */
export async function startHopBench(scenario: ScenarioInput) {
  const lab = await startTestLab(scenario);
  const tap = await startKubernetesTap(lab);
  const settings = { talosconfig: lab.talosconfig, kubernetesServer: tap.server, trustRequests: true };
  const clusters = new Clusters(settings);
  const activities = createActivities(settings, clusters);
  const cluster = await clusters.open('lab');
  const holder = { format: 1, temporal: 't', namespace: 'default', workflowId: 'w', run: 'run-1' } as const;
  await writeLock(cluster.kubernetes, holder, undefined);

  function ref(name: string) {
    const { role, address } = lab.node(name);
    return { name, role, address };
  }

  return {
    lab,
    tap,
    cluster,
    ref,
    /** Calls an activity as the workflow would. By default it waits until the outcome is settled. */
    act(name: string, input: object, call: object = {}, environment = attempt()) {
      const whole = { cluster: 'lab', run: 'run-1', pollMs: 50_000, quietMs: Number.POSITIVE_INFINITY, ...call };
      return environment.run(activities[name], whole, input);
    },
    async close() {
      await clusters.close();
      tap.close();
      await lab.close();
    },
  };
}
