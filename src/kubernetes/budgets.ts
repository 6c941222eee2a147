import type { V1PodDisruptionBudget } from '@kubernetes/client-node';
import type { Budget } from '../domain/node/disruption.js';
import type { Kubernetes } from './client.js';
import type { Watch } from './next-change.js';

/** Every PodDisruptionBudget, and how to watch those of a namespace from there on. */
export async function listBudgets({ policy }: Kubernetes) {
  const { items, metadata } = await policy.listPodDisruptionBudgetForAllNamespaces();
  const watchIn = (namespace: string): Watch => ({
    path: `/apis/policy/v1/namespaces/${namespace}/poddisruptionbudgets`,
    resourceVersion: metadata?.resourceVersion,
  });
  return { budgets: items.map(budgetOf), watchIn };
}

function budgetOf({ metadata, spec, status }: V1PodDisruptionBudget): Budget {
  // The status says nothing of a budget that has been edited since.
  const current = status?.observedGeneration === metadata?.generation ? status : undefined;
  const isMet = current !== undefined && (current.currentHealthy ?? 0) >= (current.desiredHealthy ?? 0);
  return {
    namespace: metadata?.namespace ?? '',
    name: metadata?.name ?? '',
    selector: spec?.selector,
    disruptionsAllowed: current?.disruptionsAllowed ?? 0,
    releasesUnready: isMet || spec?.unhealthyPodEvictionPolicy === 'AlwaysAllow',
  };
}
