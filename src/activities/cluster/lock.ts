import { status } from '@grpc/grpc-js';
import { Context } from '@temporalio/activity';
import { isGrpcServiceError } from '@temporalio/client';
import { Trouble } from '../../api/finding.js';
import { CLEAR_LOCK_COMMAND } from '../../api/lease.js';
import { blockedUntilFixed, done, waiting } from '../../api/outcome.js';
import { clearLock, type Holder, readLock, writeLock } from '../../kubernetes/lease.js';
import { activeTupprUpgrades } from '../../kubernetes/tuppr.js';
import type { Clusters } from '../../operations/clusters.js';
import { type ActivityContext, defineActivity, requireCurrentAttempt } from '../activity.js';

export function lockActivities(clusters: Clusters) {
  return {
    /** A later run of the same workflow on the same Temporal takes the lock over. Anyone else waits for it. */
    takeLock: defineActivity(clusters, async ({ cluster: { kubernetes }, call }) => {
      const [us, lock] = await Promise.all([identify(call.run), readLock(kubernetes)]);
      if (lock?.holder?.run === us.run) return done();
      if (lock && !sameWorkflow(lock.holder, us)) {
        return blockedUntilFixed({
          reason: 'Locked',
          message: `The cluster is locked by ${lock.description}. If that run is gone for good, use belay unlock.`,
          commands: [CLEAR_LOCK_COMMAND],
        });
      }
      const rivals = await activeTupprUpgrades(kubernetes);
      if (rivals.length > 0) return waiting(...rivals);
      await requireCurrentAttempt();
      await writeLock(kubernetes, us, lock);
      return done();
    }),

    releaseLock: defineActivity(clusters, async ({ cluster: { kubernetes }, call }) => {
      const lock = await readLock(kubernetes);
      if (lock?.holder?.run !== call.run) return done();
      await requireCurrentAttempt();
      await clearLock(kubernetes, lock);
      return done();
    }),
  };
}

/** The last check before a change: this run still holds the lock, and has not been told to stop. */
export async function requireLock({
  cluster,
  call,
  signal,
}: Pick<ActivityContext, 'cluster' | 'call' | 'signal'>): Promise<void> {
  const [lock] = await Promise.all([readLock(cluster.kubernetes), requireCurrentAttempt()]);
  signal.throwIfAborted();
  if (lock?.holder?.run === call.run) return;
  const cause = lock ? `it is now held by ${lock.description}` : 'someone cleared it';
  throw new Trouble('invalid', { reason: 'LockLost', message: `This run has lost the lock on the cluster: ${cause}.` });
}

function sameWorkflow(holder: Holder | undefined, us: Holder): boolean {
  return holder?.temporal === us.temporal && holder.namespace === us.namespace && holder.workflowId === us.workflowId;
}

async function identify(run: string): Promise<Holder> {
  const { client, info } = Context.current();
  const { namespace } = info;
  const temporal = await client.workflowService.getClusterInfo({}).then(
    ({ clusterId }) => clusterId,
    // Temporal Cloud keeps its cluster's details to itself. The namespace's ID tells installations apart as well.
    async (error: unknown) => {
      if (!isGrpcServiceError(error) || ![status.PERMISSION_DENIED, status.UNIMPLEMENTED].includes(error.code))
        throw error;
      return (await client.workflowService.describeNamespace({ namespace })).namespaceInfo?.id ?? '';
    },
  );
  return { format: 1, temporal, namespace, workflowId: info.workflowExecution?.workflowId ?? '', run };
}
