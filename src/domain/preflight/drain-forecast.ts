import type { Finding } from '../../api/finding.js';
import type { Plan } from '../../api/plan.js';
import type { Reason } from '../../api/reasons.js';
import { isDrainedFor, workOf } from '../../api/stages.js';
import { describeBudgetCommand, kubectl } from '../commands.js';
import { mustLeave, type PodFacts } from '../node/drain.js';
import { someOf } from '../planner/wording.js';
import type { Request } from '../request/request.js';
import { type LabelSelector, matchesSelector } from '../request/selector.js';
import { canMoveAmong, type Host, type PlacedPod } from './placement.js';

export interface ForecastPod extends PodFacts, PlacedPod {
  name: string;
  /** Eviction asks the budgets only about a pod that is running and not yet terminating. */
  running: boolean;
  hasEmptyDir: boolean;
}

export interface Budget {
  namespace: string;
  name: string;
  /** Without one, it matches no pod. */
  selector?: LabelSelector;
  disruptionsAllowed: number;
}

export interface Workloads {
  hosts: Host[];
  pods: ForecastPod[];
  budgets: Budget[];
}

/** The names of the nodes that the plan drains. */
export function drainedBy({ nodes, stages }: Plan, request: Request): Set<string> {
  if (!request.drain.enabled || nodes.length === 1) return new Set();
  const steps = stages.flatMap((stage) => workOf(stage).steps).filter(({ part }) => isDrainedFor(part, request));
  return new Set(steps.map(({ node }) => node.name));
}

/**
 * What draining each node would run into, were it drained now. These are never problems: an operator often opens its
 * budget only once it sees the cordon.
 */
export function forecastDrains({ hosts, pods, budgets }: Workloads, drained: Set<string>, request: Request): Finding[] {
  const canMove = canMoveAmong(hosts, pods);
  const leaving = groupBy(
    pods.filter((pod) => mustLeave(pod) && matchesSelector(request.drain.podSelector, pod.labels)),
    ({ node }) => node,
  );
  const budgetsIn = groupBy(budgets, ({ namespace }) => namespace);
  const guardsOf = (pod: ForecastPod) =>
    (budgetsIn.get(pod.namespace) ?? []).filter(
      ({ selector }) => pod.running && selector && matchesSelector(selector, pod.labels),
    );

  return hosts
    .filter(({ name }) => drained.has(name))
    .flatMap((host) => {
      const own = leaving.get(host.name) ?? [];
      const guards = new Map(own.map((pod) => [pod, guardsOf(pod)]));
      const note = (reason: Reason, test: (pod: ForecastPod) => boolean, fate: string): Finding[] => {
        const names = own.filter(test).map(nameOf);
        const message = `Draining ${host.name} ${fate}: ${someOf(names)}.`;
        const commands = [
          kubectl('See the pods', 'get', 'pods', '--all-namespaces', '--field-selector', `spec.nodeName=${host.name}`),
        ];
        return names.length > 0 ? [{ reason, message, node: host.name, commands }] : [];
      };
      return [
        ...[...new Set([...guards.values()].flat())].flatMap((budget) => {
          const guarded = own.filter((pod) => guards.get(pod)?.includes(budget));
          return held(host, budget, guarded, request.drain.force);
        }),
        ...note(
          'OverlappingBudgets',
          (pod) => (guards.get(pod) ?? []).length > 1,
          'cannot evict pods that have two budgets',
        ),
        ...note(
          'NowhereToGo',
          (pod) => pod.controller !== undefined && !canMove(pod),
          'stops pods that no other node can take',
        ),
        ...note('UnmanagedPods', (pod) => pod.controller === undefined, 'removes pods that no controller brings back'),
        ...note('EmptyDirData', (pod) => pod.hasEmptyDir, 'deletes the emptyDir data of'),
      ];
    });
}

function held({ name: node, ready }: Host, budget: Budget, pods: ForecastPod[], forced: string[]): Finding[] {
  if (ready && budget.disruptionsAllowed > 0) return [];
  const names = someOf(pods.map(nameOf));
  const cause = ready
    ? `${nameOf(budget)} allows 0 disruptions now, and would hold ${names} on ${node}.`
    : `${node} is not Ready and holds ${names}, which ${nameOf(budget)} guards.`;
  const fate = forced.includes(nameOf(budget)) ? 'drain.force overrides it at the timeout.' : 'The drain waits for it.';
  const commands = [describeBudgetCommand(budget.namespace, budget.name)];
  return [{ reason: 'DisruptionBudget', message: `${cause} ${fate}`, node, commands }];
}

function nameOf({ namespace, name }: { namespace: string; name: string }): string {
  return `${namespace}/${name}`;
}

function groupBy<T>(items: T[], keyOf: (item: T) => string): Map<string, T[]> {
  const groups = new Map<string, T[]>();
  for (const item of items) {
    const group = groups.get(keyOf(item));
    if (group) group.push(item);
    else groups.set(keyOf(item), [item]);
  }
  return groups;
}
