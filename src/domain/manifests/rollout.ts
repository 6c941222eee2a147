import { z } from 'zod';
import { idOf, type KubeObject } from './diff.js';

const count = z.number().default(0);
const strategy = z.object({ type: z.string(), rollingUpdate: z.object({ partition: count }).optional() }).optional();

const workloadSchema = z.object({
  metadata: z.object({ generation: count }),
  spec: z.object({ replicas: z.number().default(1), paused: z.boolean().optional(), updateStrategy: strategy }),
  status: z
    .object({
      observedGeneration: count,
      replicas: count,
      updatedReplicas: count,
      availableReplicas: count,
      desiredNumberScheduled: count,
      updatedNumberScheduled: count,
      numberAvailable: count,
    })
    .prefault({}),
});

export function isWorkload(object: KubeObject): boolean {
  return idOf(object).group === 'apps' && ['Deployment', 'DaemonSet', 'StatefulSet'].includes(object.kind);
}

/** What keeps a live workload from being rolled out, if anything does. */
export function unmetRollout(workload: KubeObject): string | undefined {
  const { metadata, spec, status } = workloadSchema.parse(workload);
  if (status.observedGeneration < metadata.generation) return 'its controller has not seen the change yet';

  const [wanted, updated, available] =
    workload.kind === 'DaemonSet'
      ? [status.desiredNumberScheduled, status.updatedNumberScheduled, status.numberAvailable]
      : [spec.replicas, status.updatedReplicas, status.availableReplicas];
  // Pods that their owner holds back on purpose are not waited for.
  const isHeld = spec.paused || spec.updateStrategy?.type === 'OnDelete';
  const due = isHeld ? 0 : wanted - (spec.updateStrategy?.rollingUpdate?.partition ?? 0);

  if (updated < due) return `${updated} of ${due} pods are updated`;
  if (!isHeld && workload.kind === 'Deployment' && status.replicas > updated) return 'old pods are still running';
  return available < wanted ? `${available} of ${wanted} pods are available` : undefined;
}
