import type { V1Pod } from '@kubernetes/client-node';
import type { ForecastPod } from '../domain/preflight/drain-forecast.js';
import type { NodeTerm } from '../domain/preflight/placement.js';
import type { Kubernetes } from './client.js';
import { podOf } from './pods.js';

const PAGE = 500;

/** The pods that are on a node, with the rules on where else they may run. Each page is cut down as it comes. */
export async function listPlacedPods(kubernetes: Kubernetes, namespace?: string): Promise<ForecastPod[]> {
  const volumes = await volumeAffinities(kubernetes);
  const placed = 'spec.nodeName!=,status.phase!=Succeeded,status.phase!=Failed';
  const fieldSelector = namespace ? `${placed},metadata.namespace=${namespace}` : placed;
  const pods: ForecastPod[] = [];
  let next: string | undefined;
  do {
    const page = await kubernetes.core.listPodForAllNamespaces({ fieldSelector, limit: PAGE, _continue: next });
    pods.push(...page.items.map((pod) => placedPodOf(pod, volumes)));
    next = page.metadata?._continue;
  } while (next);
  return pods;
}

/** Where each bound volume can be mounted, by its claim's `namespace/name`. */
async function volumeAffinities({ core }: Kubernetes): Promise<Map<string, NodeTerm[]>> {
  const { items } = await core.listPersistentVolume();
  return new Map(
    items.flatMap(({ spec }) => {
      const terms = spec?.nodeAffinity?.required?.nodeSelectorTerms;
      return terms && spec?.claimRef ? [[`${spec.claimRef.namespace}/${spec.claimRef.name}`, terms] as const] : [];
    }),
  );
}

function placedPodOf(pod: V1Pod, volumes: Map<string, NodeTerm[]>): ForecastPod {
  const { volumeClaims, ...facts } = podOf(pod);
  const { affinity, nodeName = '', nodeSelector = {}, tolerations = [] } = pod.spec ?? {};
  const own = affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms;
  return {
    ...facts,
    node: nodeName,
    placement: {
      nodeSelector,
      tolerations,
      affinities: [own, ...volumeClaims.map((claim) => volumes.get(claim))].filter((terms) => terms !== undefined),
      antiAffinity: affinity?.podAntiAffinity?.requiredDuringSchedulingIgnoredDuringExecution ?? [],
    },
  };
}
