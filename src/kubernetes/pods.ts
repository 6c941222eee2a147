import type { V1Pod } from '@kubernetes/client-node';
import type { PodFacts } from '../domain/node/drain.js';
import type { Kubernetes } from './client.js';
import { hasStatus, unlessAbsent } from './errors.js';

const CORDON_TAINT = 'node.kubernetes.io/unschedulable';

export interface Pod extends PodFacts {
  namespace: string;
  name: string;
  uid: string;
  labels: Record<string, string>;
  terminating: boolean;
  /** When its grace period ends, once it is terminating. */
  goneBy: number | undefined;
  /** The PersistentVolumeClaims that it mounts, as `namespace/name`. */
  volumeClaims: string[];
}

export function podOf({ metadata = {}, spec, status }: V1Pod): Pod {
  const { namespace = '', name = '', uid = '', labels = {} } = metadata;
  return {
    namespace,
    name,
    uid,
    labels,
    controller: metadata.ownerReferences?.find((owner) => owner.controller)?.kind,
    mirror: metadata.annotations?.['kubernetes.io/config.mirror'] !== undefined,
    finished: status?.phase === 'Succeeded' || status?.phase === 'Failed',
    toleratesCordon: (spec?.tolerations ?? []).some(
      ({ key, operator, effect }) =>
        (key ? key === CORDON_TAINT : operator === 'Exists') && (!effect || effect === 'NoSchedule'),
    ),
    createdAt: metadata.creationTimestamp?.getTime() ?? 0,
    terminating: metadata.deletionTimestamp !== undefined,
    goneBy: metadata.deletionTimestamp?.getTime(),
    volumeClaims: (spec?.volumes ?? []).flatMap((volume) => {
      const claim = volume.ephemeral ? `${name}-${volume.name}` : volume.persistentVolumeClaim?.claimName;
      return claim ? [`${namespace}/${claim}`] : [];
    }),
  };
}

export async function listPodsOn(kubernetes: Kubernetes, node: string): Promise<Pod[]> {
  const { items } = await kubernetes.core.listPodForAllNamespaces({ fieldSelector: `spec.nodeName=${node}` });
  return items.map(podOf);
}

export type Eviction =
  | { kind: 'accepted' }
  /** `budget` is the PodDisruptionBudget's name, in the pod's namespace. */
  | { kind: 'held'; budget: string | undefined; detail: string };

export async function evict(kubernetes: Kubernetes, { namespace, name, uid }: Pod): Promise<Eviction> {
  // The UID keeps a pod that has taken over the name, as a StatefulSet's does, from being evicted in its place.
  const body = {
    apiVersion: 'policy/v1',
    kind: 'Eviction',
    metadata: { namespace, name },
    deleteOptions: { preconditions: { uid } },
  };
  try {
    await kubernetes.json('POST', `/api/v1/namespaces/${namespace}/pods/${name}/eviction`, { body });
    return { kind: 'accepted' };
  } catch (error) {
    if (!hasStatus(error, 403, 404, 409, 429)) throw error;
    const causeOf = (reason: string) => error.status.details.causes.find((cause) => cause.reason === reason)?.message;
    // Gone already, or about to go with its namespace. The next listing tells.
    if (error.code === 404 || error.code === 409 || causeOf('NamespaceTerminating')) return { kind: 'accepted' };
    const detail = causeOf('DisruptionBudget');
    if (detail === undefined && error.code === 403) throw error;
    return {
      kind: 'held',
      budget: detail?.match(/disruption budget (\S+)/)?.[1],
      detail: detail ?? error.status.message,
    };
  }
}

/** Removes a pod past its disruption budget. It still gets its grace period. */
export async function deletePod(kubernetes: Kubernetes, { namespace, name, uid }: Pod): Promise<void> {
  try {
    await kubernetes.json('DELETE', `/api/v1/namespaces/${namespace}/pods/${name}`, {
      body: { preconditions: { uid } },
    });
  } catch (error) {
    if (!hasStatus(error, 404, 409)) throw error;
  }
}

/** The volumes that are still attached to a node, though none of the pods that stay there uses them. */
export async function lingeringVolumes(kubernetes: Kubernetes, node: string, staying: Pod[]): Promise<string[]> {
  const { items } = await kubernetes.storage.listVolumeAttachment();
  const attached = items.flatMap(({ spec }) => (spec.nodeName === node && spec.source.persistentVolumeName) || []);
  const inUse = new Set(staying.filter((pod) => !pod.finished).flatMap((pod) => pod.volumeClaims));
  if (inUse.size === 0) return attached;

  const lingering = attached.map(async (name) => {
    const claim = (await unlessAbsent(kubernetes.core.readPersistentVolume({ name })))?.spec?.claimRef;
    return inUse.has(`${claim?.namespace}/${claim?.name}`) ? [] : [name];
  });
  return (await Promise.all(lingering)).flat();
}
