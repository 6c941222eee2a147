import type { V1Pod } from '@kubernetes/client-node';
import { Trouble } from '../domain/finding.js';
import { versionOfImage } from '../domain/image-reference.js';
import { readImages } from '../domain/machine-config.js';
import type { StaticPod as Component, NodeRef } from '../domain/plan.js';
import { parseVersion } from '../domain/version.js';
import type { Kubernetes } from '../kubernetes/client.js';
import { KubernetesError, unlessAbsent } from '../kubernetes/errors.js';
import { KubeletSpec, Service, StaticPod } from '../talos/resources.js';
import type { Cluster } from './clusters.js';
import { activeConfig } from './machine-config.js';
import { requireNode } from './node.js';

// Each check says what is still unmet, or nothing. None remembers an earlier look, so any attempt can take over.

const CONFIG_VERSION = 'talos.dev/config-version';
const READYZ = { method: 'GET', path: '/readyz', timeoutMs: 2_000 };
/** Longer than an API server lives that starts and then gives up, as it does without etcd. */
const STEADY_SECONDS = 30;

export async function unmetByKubelet(cluster: Cluster, node: NodeRef, image: string): Promise<string | undefined> {
  // The Node comes first: it is the last to change, so most looks end after this one call.
  const { kubelet, ready } = await requireNode(cluster, node.name);
  if (parseVersion(kubelet) !== versionOfImage(image)) return `its Node still reports ${kubelet}`;
  if (!ready) return 'its Node is not Ready';

  const machine = cluster.machine(node);
  const [spec, service] = await Promise.all([machine.get(KubeletSpec, 'kubelet'), machine.get(Service, 'kubelet')]);
  if (spec?.image !== image) return 'Talos has not taken up the new image';
  if (!service?.running) return 'its service is not running';
  return service.healthy ? undefined : 'its service is not healthy';
}

/** Without `wanted`, whichever image Talos has rendered will do. */
export async function unmetByStaticPod(
  cluster: Cluster,
  node: NodeRef,
  component: Component,
  wanted?: string,
): Promise<string | undefined> {
  const { kubernetes } = cluster;
  const machine = cluster.machine(node);
  const rendered = await machine.get(StaticPod, component);
  if (!rendered && readImages((await activeConfig(machine)).text)[component].disabled) return undefined;
  const image = rendered?.spec.containers[0]?.image;
  if (!rendered || !image || image !== (wanted ?? image)) {
    return "Talos has not written the new static pod, which it does only while the node's etcd is healthy";
  }

  try {
    const name = `${component}-${node.name}`;
    const pod = await unlessAbsent(kubernetes.core.readNamespacedPod({ namespace: 'kube-system', name }));
    if (!pod) return await requireNode(cluster, node.name).then(() => 'it has no mirror pod');
    const unmet = unmetByPod(pod, image, rendered.metadata.annotations[CONFIG_VERSION]);
    return unmet ?? (component === 'kube-apiserver' ? await unmetByApiServer(kubernetes, node, pod) : undefined);
  } catch (error) {
    // The API server that does not answer may be this very one, and then the step's own remedy is the one to show.
    const isOutage = error instanceof Trouble && error.severity === 'transient';
    if (isOutage && component === 'kube-apiserver') return 'the Kubernetes API does not answer';
    throw error;
  }
}

/** The old mirror pod stays Ready until it is replaced, so Ready counts only on the pod that Talos rendered. */
function unmetByPod(pod: V1Pod, image: string, configVersion: string | undefined): string | undefined {
  const { annotations, deletionTimestamp } = pod.metadata ?? {};
  const isRendered = pod.spec?.containers[0]?.image === image && annotations?.[CONFIG_VERSION] === configVersion;
  if (!isRendered || deletionTimestamp) return 'its pod has not been replaced';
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
