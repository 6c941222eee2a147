import { messageOf, sleep, within } from '../changes.js';
import { controllerOf, isWorkload, nodeSchema, type Pod, podPath } from '../kube-api/objects.js';
import type { Boot } from './boot.js';

export const CORDONED_BY_TALOS = 'talos.dev/cordoned';

const CORDON_LIMIT_MS = 60_000;
const CORDON_RETRY_MS = 100;
/** Talos tries every 5 seconds for 5 minutes. */
const EVICTION_ATTEMPTS = 60;

async function cordon({ machine }: Boot, signal: AbortSignal): Promise<void> {
  const { kube, nodes } = machine.cluster;
  const path = `/api/v1/nodes/${machine.nodeName}`;
  for (;;) {
    try {
      const { metadata, spec } = nodeSchema.parse((await kube.send('get', path, { signal })).body);
      // Someone else's cordon gets no annotation, so Talos will not lift it.
      if (spec.unschedulable) break;
      const { resourceVersion } = metadata;
      const annotations = { [CORDONED_BY_TALOS]: 'true' };
      const body = { metadata: { resourceVersion, annotations }, spec: { unschedulable: true } };
      await kube.send('patch', path, { body, signal });
      break;
    } catch {
      await sleep(CORDON_RETRY_MS, signal);
    }
  }
  await nodes.changes.until(() => nodes.group(machine.nodeName).some(({ spec }) => spec.unschedulable), signal);
}

async function evict({ machine: { cluster } }: Boot, pod: Pod, signal: AbortSignal): Promise<void> {
  const { name, namespace, uid } = pod.metadata;
  const deleteOptions = { gracePeriodSeconds: 60 };
  const body = { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name, namespace }, deleteOptions };
  const send = () => cluster.kube.send('create', `${podPath(pod)}/eviction`, { body, allow: [404, 429], signal });
  while ((await send()).code === 429) await sleep(cluster.scenario.timing.legacyDrain / EVICTION_ATTEMPTS, signal);
  await cluster.pods.changes.until(() => !cluster.pods.byUid(uid), signal);
}

/** Talos' own drain. Failing to cordon is fatal, but a pod that will not go is only logged, whatever guards it. */
export async function cordonAndDrain(boot: Boot, signal: AbortSignal): Promise<void> {
  const { cluster, nodeName } = boot.machine;
  await within(CORDON_LIMIT_MS, signal, (limit) => cordon(boot, limit)).catch(() => {
    throw new Error('failed to cordon node: context deadline exceeded');
  });
  const pods = cluster.pods.group(nodeName).filter((pod) => isWorkload(pod) && controllerOf(pod));
  await within(cluster.scenario.timing.legacyDrain, signal, (limit) =>
    Promise.all(
      pods.map((pod) =>
        evict(boot, pod, limit).catch((error: unknown) => {
          boot.journal.print(`WARNING: failed to evict pod ${pod.metadata.name}: ${messageOf(error)}`);
        }),
      ),
    ),
  );
}
