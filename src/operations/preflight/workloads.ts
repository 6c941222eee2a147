import type { Verdict } from '../../api/plan.js';
import { drainsOf, forecastDeadlocks, forecastDrains } from '../../domain/preflight/drain-forecast.js';
import { listNodeWebhooks } from '../../kubernetes/admission.js';
import { listBudgets } from '../../kubernetes/budgets.js';
import { listPlacedPods } from '../../kubernetes/placed-pods.js';
import type { Subject } from '../observe.js';

export async function checkDrains({ cluster: { kubernetes }, reading, plan, request }: Subject): Promise<Verdict> {
  const drains = drainsOf(plan, reading.observation.nodes, request);
  if (drains.byBelay.size + drains.byTalos.size === 0) return {};
  const [pods, { budgets }, webhooks] = await Promise.all([
    listPlacedPods(kubernetes),
    listBudgets(kubernetes),
    listNodeWebhooks(kubernetes),
  ]);
  const workloads = { hosts: reading.clusterNodes, pods, budgets, webhooks };
  return { problems: forecastDeadlocks(workloads, drains), warnings: forecastDrains(workloads, drains) };
}
