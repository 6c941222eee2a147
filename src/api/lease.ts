import { command } from './command.js';

/** The Lease that locks a cluster. */
export const LEASE = { namespace: 'kube-system', name: 'belay' };

export const CLEAR_LOCK_COMMAND = command(
  'Clear the lock',
  'kubectl',
  '-n',
  LEASE.namespace,
  'delete',
  'lease',
  LEASE.name,
);
