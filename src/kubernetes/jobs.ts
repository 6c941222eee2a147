import { z } from 'zod';
import type { Kubernetes } from './client.js';

const jobSchema = z.object({
  metadata: z.object({
    name: z.string(),
    namespace: z.string(),
    uid: z.string(),
    annotations: z.record(z.string(), z.string()).default({}),
  }),
  status: z
    .object({
      conditions: z
        .array(z.object({ type: z.string(), status: z.string(), reason: z.string().optional() }))
        .default([]),
    })
    .prefault({}),
});

export interface Job {
  name: string;
  namespace: string;
  uid: string;
  annotations: Record<string, string>;
  state: 'running' | 'complete' | 'failed';
  /** Why it failed, such as `DeadlineExceeded`. */
  reason?: string;
}

export interface JobPod {
  name: string;
  /** Why it has not started, such as `ImagePullBackOff`. */
  heldBy?: string;
  exitCode?: number;
}

const jobsPath = (namespace: string) => `/apis/batch/v1/namespaces/${encodeURIComponent(namespace)}/jobs`;

export async function listJobs(kubernetes: Kubernetes, namespace: string, labelSelector: string): Promise<Job[]> {
  const list = await kubernetes.json('GET', jobsPath(namespace), { query: { labelSelector } });
  return z
    .object({ items: z.array(jobSchema) })
    .parse(list)
    .items.map(jobOf);
}

/** Sent as plain JSON, since the typed client drops the parts of a pod that it does not know. */
export async function createJob(kubernetes: Kubernetes, namespace: string, body: object): Promise<Job> {
  const query = { fieldValidation: 'Strict' };
  return jobOf(jobSchema.parse(await kubernetes.json('POST', jobsPath(namespace), { query, body })));
}

export async function annotateJob(kubernetes: Kubernetes, job: Job, annotations: Job['annotations']): Promise<void> {
  await kubernetes.json('PATCH', `${jobsPath(job.namespace)}/${job.name}`, { body: { metadata: { annotations } } });
}

function jobOf({ metadata, status }: z.infer<typeof jobSchema>): Job {
  const end = status.conditions.find(({ type, status }) => ['Complete', 'Failed'].includes(type) && status === 'True');
  if (!end) return { ...metadata, state: 'running' };
  return { ...metadata, state: end.type === 'Complete' ? 'complete' : 'failed', reason: end.reason };
}

export async function newestPodOf(kubernetes: Kubernetes, { namespace, uid }: Job): Promise<JobPod | undefined> {
  const labelSelector = `batch.kubernetes.io/controller-uid=${uid}`;
  const { items } = await kubernetes.core.listNamespacedPod({ namespace, labelSelector });
  const pod = items
    .toSorted((a, b) => Number(a.metadata?.creationTimestamp) - Number(b.metadata?.creationTimestamp))
    .at(-1);
  if (!pod) return undefined;
  const state = pod.status?.containerStatuses?.[0]?.state;
  const unscheduled = pod.status?.conditions?.find(({ type, status }) => type === 'PodScheduled' && status === 'False');
  return {
    name: pod.metadata?.name ?? '',
    heldBy: unscheduled?.reason ?? state?.waiting?.reason,
    exitCode: state?.terminated?.exitCode,
  };
}
