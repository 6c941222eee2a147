import type { DrainRules } from '../../api/drain.js';
import { type Labels, matchesSelector } from '../request/selector.js';

/** On the pods of Belay's hooks. */
export const HOOK_LABEL = 'talos-belay/hook';

/** What the drain rules need to know of a pod. */
export interface PodFacts {
  namespace: string;
  name: string;
  uid: string;
  labels: Labels;
  /** The kind of its controller, if it has one. */
  controller: string | undefined;
  mirror: boolean;
  pending: boolean;
  ready: boolean;
  terminating: boolean;
  finished: boolean;
  /** It tolerates a cordon, or was created with its node's name and so never met the scheduler. */
  bypassesCordon: boolean;
  hasEmptyDir: boolean;
}

export type Fate =
  /** It is no business of a drain's. */
  | 'ignored'
  /** It is a hook's, and is waited for. */
  | 'finishes'
  /** It is terminating, and is waited for. */
  | 'stops'
  /** It has emptyDir data that the request keeps, and so holds the drain. */
  | 'kept'
  /** It is not evicted, and stops at the reboot. Its budgets must allow that. */
  | 'stays'
  | 'evicted';

/** Why a pod may not go. */
export type Refusal =
  /** `budget` is the PodDisruptionBudget's name, in the pod's namespace. */
  | { by: 'budget'; budget: string }
  | { by: 'two-budgets' }
  /** Admission, or an API server that is too busy. */
  | { by: 'other'; message: string };

/**
 * What a drain does with a pod. One that bypasses a cordon may come straight back, so it is evicted only if it was
 * there before the cordon: evicting its successors would never end.
 */
export function fateOf(pod: PodFacts, rules: DrainRules, wasThereBefore: boolean): Fate {
  if (pod.mirror || pod.finished || pod.controller === 'DaemonSet') return 'ignored';
  if (HOOK_LABEL in pod.labels && !pod.terminating) return 'finishes';
  if (!rules.enabled) return 'ignored';
  if (isSpared(pod, rules)) return pod.terminating ? 'ignored' : 'stays';
  if (pod.terminating) return 'stops';
  if (rules.emptyDirData === 'keep' && hasScratchData(pod)) return 'kept';
  return pod.controller === undefined || (pod.bypassesCordon && !wasThereBefore) ? 'stays' : 'evicted';
}

/** Belay's own emptyDir does not count, or every cluster with the chart would be held by it. */
export function hasScratchData({ hasEmptyDir, labels }: PodFacts): boolean {
  return hasEmptyDir && labels['app.kubernetes.io/name'] !== 'belay';
}

export function nameOf({ namespace, name }: { namespace: string; name: string }): string {
  return `${namespace}/${name}`;
}

function isSpared(pod: PodFacts, { podSelector, isOnlyNode }: DrainRules): boolean {
  return !matchesSelector(podSelector, pod.labels) || (isOnlyNode && carriesTheRun(pod));
}

/** On the only node, an evicted pod stays away until the run lifts the cordon. The run needs these, and DNS, to do so. */
function carriesTheRun({ namespace, labels }: PodFacts): boolean {
  const applications = ['name', 'instance', 'part-of'].map((key) => labels[`app.kubernetes.io/${key}`]);
  return (
    ['kube-system', 'temporal'].includes(namespace) ||
    applications.some((name) => name === 'belay' || name === 'temporal')
  );
}
