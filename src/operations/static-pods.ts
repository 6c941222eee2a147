import type { V1Pod } from '@kubernetes/client-node';
import { Trouble } from '../api/finding.js';
import type { StaticPod as Component, NodeRef } from '../api/plan.js';
import type { Kubernetes } from '../kubernetes/client.js';
import { KubernetesError, unlessAbsent } from '../kubernetes/errors.js';
import type { Machine } from '../talos/machine.js';
import { Service, StaticPod } from '../talos/resources.js';
import type { Cluster } from './clusters.js';
import { crashOf, type Unmet } from './crashes.js';
import { configuredImages } from './machine-config.js';
import { requireNode } from './node.js';

const READYZ = { method: 'GET', path: '/readyz', timeoutMs: 2_000 };
/** Longer than an API server lives that starts and then gives up, as it does without etcd. */
const STEADY_SECONDS = 30;

/**
 * What keeps a static pod from running as Talos has rendered it. Without `wanted`, whichever image that is will do.
 * It remembers no earlier look, so any attempt can take over.
 */
export async function unmetByStaticPod(
  cluster: Cluster,
  node: NodeRef,
  component: Component,
  wanted?: string,
): Promise<Unmet | undefined> {
  const machine = cluster.machine(node);
  const rendered = await machine.get(StaticPod, component);
  if (!rendered && (await isDisabled(machine, component))) return undefined;
  const image = rendered?.spec.containers[0]?.image;
  if (!rendered || !image || image !== (wanted ?? image)) return { cause: await whyUnwritten(machine) };

  const cause = await unmetInCluster(cluster, node, component, image, rendered.metadata.annotations);
  return cause === undefined ? undefined : ((await crashOf(machine, component, image)) ?? { cause });
}

async function isDisabled(machine: Machine, component: Component): Promise<boolean> {
  return (await configuredImages(machine))[component].disabled;
}

async function whyUnwritten(machine: Machine): Promise<string> {
  const etcd = await machine.get(Service, 'etcd');
  return etcd?.healthy
    ? 'Talos has not yet written its static pod'
    : "Talos writes no static pod while the node's etcd is not healthy";
}

async function unmetInCluster(
  cluster: Cluster,
  node: NodeRef,
  component: Component,
  image: string,
  annotations: Record<string, string>,
): Promise<string | undefined> {
  const { kubernetes } = cluster;
  try {
    const name = `${component}-${node.name}`;
    const pod = await unlessAbsent(kubernetes.core.readNamespacedPod({ namespace: 'kube-system', name }));
    if (!pod) return await requireNode(cluster, node.name).then(() => 'it has no mirror pod');
    const unmet = unmetByPod(pod, image, annotations);
    return unmet ?? (component === 'kube-apiserver' ? await unmetByApiServer(kubernetes, node, pod) : undefined);
  } catch (error) {
    // The API server that does not answer may be one that this very step restarts, and then it is part of the step.
    if (error instanceof Trouble && error.severity === 'transient') return 'the Kubernetes API does not answer yet';
    throw error;
  }
}

/**
 * The old mirror pod stays Ready until it is replaced, so Ready counts only on the pod that Talos rendered. Talos has a
 * pod replaced by changing one of its own annotations, and which one depends on the cause.
 */
function unmetByPod(pod: V1Pod, image: string, rendered: Record<string, string>): string | undefined {
  const { annotations, deletionTimestamp } = pod.metadata ?? {};
  const isCurrent = Object.entries(rendered).every(
    ([key, value]) => !key.startsWith('talos.dev/') || (annotations?.[key] ?? '') === value,
  );
  if (pod.spec?.containers[0]?.image !== image || !isCurrent || deletionTimestamp)
    return 'its pod has not been replaced';
  const { running, waiting } = pod.status?.containerStatuses?.[0]?.state ?? {};
  if (!running) return `its container is not running${waiting?.reason ? ` (${waiting.reason})` : ''}`;
  return readyCondition(pod)?.status === 'True' ? undefined : 'its pod is not Ready';
}

/** An API server's pod may have no probe, and is then Ready whenever its process lives, in a crash loop too. */
async function unmetByApiServer(kubernetes: Kubernetes, node: NodeRef, pod: V1Pod): Promise<string | undefined> {
  try {
    await kubernetes.transport.fetch({ ...READYZ, at: node.address });
    return undefined;
  } catch (error) {
    if (!(error instanceof Trouble)) throw error;
    if (error instanceof KubernetesError && error.code >= 500) return 'its /readyz check fails';
  }
  return (await steadySeconds(kubernetes, node, pod)) >= STEADY_SECONDS
    ? undefined
    : `its /readyz cannot be reached, and its pod has not yet been Ready for ${STEADY_SECONDS} s without a restart`;
}

/** Measured to the kubelet's last heartbeat: both times are then from one clock, and a silent kubelet gains none. */
async function steadySeconds(kubernetes: Kubernetes, node: NodeRef, pod: V1Pod): Promise<number> {
  const lease = await unlessAbsent(
    kubernetes.coordination.readNamespacedLease({ namespace: 'kube-node-lease', name: node.name }),
  );
  const started = pod.status?.containerStatuses?.[0]?.state?.running?.startedAt;
  const heartbeat = lease?.spec?.renewTime;
  if (!started || !heartbeat) return 0;
  const since = Math.max(started.getTime(), readyCondition(pod)?.lastTransitionTime?.getTime() ?? 0);
  return (new Date(heartbeat).getTime() - since) / 1000;
}

function readyCondition(pod: V1Pod) {
  return pod.status?.conditions?.find(({ type }) => type === 'Ready');
}
