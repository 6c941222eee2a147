import { type V1Lease, V1MicroTime } from '@kubernetes/client-node';
import { z } from 'zod';
import { LEASE } from '../api/lease.js';
import type { Kubernetes } from './client.js';
import { unlessAbsent } from './errors.js';

const holderSchema = z.object({
  format: z.literal(1),
  /** Temporal's own cluster ID, which a new database changes. */
  temporal: z.string(),
  namespace: z.string(),
  workflowId: z.string(),
  run: z.string(),
});

export type Holder = z.infer<typeof holderSchema>;

/** Like a Terraform state lock, it does not expire. */
export interface Lock {
  /** Absent when the Lease names its holder in a form that this version does not know. */
  holder: Holder | undefined;
  /** The holder and since when, in words. */
  description: string;
  resourceVersion: string | undefined;
}

export async function readLock(kubernetes: Kubernetes): Promise<Lock | undefined> {
  const lease = await unlessAbsent(kubernetes.coordination.readNamespacedLease(LEASE));
  if (!lease) return undefined;
  const identity = lease.spec?.holderIdentity ?? 'an unnamed holder';
  const holder = parseHolder(identity);
  const who = holder
    ? `workflow ${holder.workflowId} (run ${holder.run}) in namespace ${holder.namespace} of Temporal ${holder.temporal}`
    : identity;
  const acquired = lease.spec?.acquireTime;
  const since = acquired ? `, since ${new Date(acquired).toISOString()}` : '';
  return { holder, description: who + since, resourceVersion: lease.metadata?.resourceVersion };
}

/** Fails with a 409 unless the lock is still as it was read: `previous`, or absent. */
export async function writeLock(kubernetes: Kubernetes, holder: Holder, previous: Lock | undefined): Promise<void> {
  const body: V1Lease = {
    metadata: { ...LEASE, resourceVersion: previous?.resourceVersion },
    spec: { holderIdentity: JSON.stringify(holder), acquireTime: new V1MicroTime() },
  };
  await (previous
    ? kubernetes.coordination.replaceNamespacedLease({ ...LEASE, body })
    : kubernetes.coordination.createNamespacedLease({ namespace: LEASE.namespace, body }));
}

/** Fails with a 409 when the lock has changed hands since it was read. */
export async function clearLock(kubernetes: Kubernetes, { resourceVersion }: Lock): Promise<void> {
  await unlessAbsent(
    kubernetes.coordination.deleteNamespacedLease({ ...LEASE, body: { preconditions: { resourceVersion } } }),
  );
}

function parseHolder(identity: string): Holder | undefined {
  try {
    return holderSchema.parse(JSON.parse(identity));
  } catch {
    return undefined;
  }
}
