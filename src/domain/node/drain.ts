/** What the drain rules need to know of a pod. */
export interface PodFacts {
  /** The kind of its controller, if it has one. */
  controller: string | undefined;
  mirror: boolean;
  finished: boolean;
  toleratesCordon: boolean;
  createdAt: number;
}

/** How long after a cordon the scheduler may still place a pod. */
const CORDON_SETTLES_MS = 15_000;

/**
 * Whether a drain evicts this pod. One that tolerates the cordon, or names its node and so bypasses the scheduler, comes
 * straight back. So pods that came in spite of the cordon are left alone: evicting them would never end. Both times are
 * the API server's.
 */
export function mustLeave(pod: PodFacts, cordonedAt = Number.POSITIVE_INFINITY): boolean {
  if (pod.mirror || pod.finished || pod.controller === 'DaemonSet') return false;
  // Kubernetes' timestamps are whole seconds.
  return pod.createdAt < Math.floor(cordonedAt / 1000) * 1000 + (pod.toleratesCordon ? 0 : CORDON_SETTLES_MS);
}
