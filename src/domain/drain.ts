/** What the drain rules need to know of a pod. */
export interface PodFacts {
  /** The kind of its controller, if it has one. */
  controller: string | undefined;
  mirror: boolean;
  finished: boolean;
  toleratesCordon: boolean;
  createdAt: number;
}

/**
 * Whether a drain evicts this pod. A pod that tolerates the cordon can be scheduled straight back, so one that came
 * after the cordon is left alone: evicting it would never end.
 */
export function mustLeave(pod: PodFacts, cordonedAt = Number.POSITIVE_INFINITY): boolean {
  if (pod.mirror || pod.finished || pod.controller === 'DaemonSet') return false;
  // Kubernetes' timestamps are whole seconds.
  return !(pod.toleratesCordon && pod.createdAt >= Math.floor(cordonedAt / 1000) * 1000);
}
