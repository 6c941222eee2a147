import type { V1Pod } from '@kubernetes/client-node';
import type { Verdict } from '../../api/plan.js';
import { type Budget, drainedBy, type ForecastPod, forecastDrains } from '../../domain/preflight/drain-forecast.js';
import type { NodeTerm } from '../../domain/preflight/placement.js';
import type { Kubernetes } from '../../kubernetes/client.js';
import { podOf } from '../../kubernetes/pods.js';
import type { Subject } from '../observe.js';

const PAGE = 500;

export async function checkDrains({ cluster: { kubernetes }, reading, plan, request }: Subject): Promise<Verdict> {
  const drained = drainedBy(plan, request);
  if (drained.size === 0) return {};
  const [pods, budgets] = await Promise.all([listForecastPods(kubernetes), listBudgets(kubernetes)]);
  return { warnings: forecastDrains({ hosts: reading.clusterNodes, pods, budgets }, drained, request) };
}

/** Every pod that is on a node, cut down page by page to what the forecast needs. */
async function listForecastPods(kubernetes: Kubernetes): Promise<ForecastPod[]> {
  const volumes = await volumeAffinities(kubernetes);
  const fieldSelector = 'spec.nodeName!=,status.phase!=Succeeded,status.phase!=Failed';
  const pods: ForecastPod[] = [];
  let next: string | undefined;
  do {
    const page = await kubernetes.core.listPodForAllNamespaces({ fieldSelector, limit: PAGE, _continue: next });
    pods.push(...page.items.map((pod) => forecastPodOf(pod, volumes)));
    next = page.metadata?._continue;
  } while (next);
  return pods;
}

async function listBudgets({ policy }: Kubernetes): Promise<Budget[]> {
  const { items } = await policy.listPodDisruptionBudgetForAllNamespaces();
  return items.map(({ metadata, spec, status }) => ({
    namespace: metadata?.namespace ?? '',
    name: metadata?.name ?? '',
    selector: spec?.selector,
    disruptionsAllowed: status?.disruptionsAllowed ?? 0,
  }));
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

function forecastPodOf(pod: V1Pod, volumes: Map<string, NodeTerm[]>): ForecastPod {
  const { volumeClaims, terminating, ...facts } = podOf(pod);
  const { affinity, nodeName = '', nodeSelector = {}, tolerations = [] } = pod.spec ?? {};
  const own = affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms;
  return {
    ...facts,
    node: nodeName,
    running: pod.status?.phase === 'Running' && !terminating,
    hasEmptyDir: pod.spec?.volumes?.some(({ emptyDir }) => emptyDir) ?? false,
    placement: {
      nodeSelector,
      tolerations,
      affinities: [own, ...volumeClaims.map((claim) => volumes.get(claim))].filter((terms) => terms !== undefined),
      antiAffinity: affinity?.podAntiAffinity?.requiredDuringSchedulingIgnoredDuringExecution ?? [],
    },
  };
}
