import type { Kubernetes } from './client.js';
import type { ClusterNode } from './nodes.js';

/** Leaves an Event for `kubectl describe node`. Nothing waits for it, and an upgrade never depends on it. */
export function recordEvent(
  kubernetes: Kubernetes,
  { name, uid }: ClusterNode,
  event: { reason: string; message: string; type?: 'Normal' | 'Warning' },
): void {
  const now = new Date();
  const body = {
    type: 'Normal',
    ...event,
    metadata: { generateName: `${name}-` },
    involvedObject: { apiVersion: 'v1', kind: 'Node', name, uid },
    source: { component: 'belay' },
    firstTimestamp: now,
    lastTimestamp: now,
    count: 1,
  };
  kubernetes.core.createNamespacedEvent({ namespace: 'default', body }).catch(() => {});
}
