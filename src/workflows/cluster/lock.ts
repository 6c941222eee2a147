import type { StateOf } from '../../api/carried.js';
import type { Finding } from '../../api/finding.js';
import { CLEAR_LOCK_COMMAND } from '../../api/lease.js';
import type { Run } from './run.js';
import { tryFor, waitFor } from './waits/wait-for.js';

/** Whether the run has the cluster's Lease. */
export class Lock {
  #state: StateOf<'lock'>;

  constructor(state: StateOf<'lock'> = 'none') {
    this.#state = state;
  }

  get carried(): StateOf<'lock'> {
    return this.#state;
  }

  /** From the first try, which may have succeeded unseen. */
  get isWanted(): boolean {
    return this.#state !== 'none';
  }

  get isHeld(): boolean {
    return this.#state === 'held';
  }

  mark(state: StateOf<'lock'>): void {
    this.#state = state;
  }
}

export async function takeLock(run: Run): Promise<void> {
  if (run.lock.isHeld) return;
  run.lock.mark('wanted');
  await waitFor(run, { for: 'lock' }, (activities, call) => activities.takeLock(call));
  run.lock.mark('held');
}

/** Returns a finding if the lock may be left behind. */
export async function releaseLock(run: Run, timeoutMs: number): Promise<Finding[]> {
  if (!run.lock.isWanted) return [];
  const released = await tryFor(run, { for: 'unlock', timeoutMs }, (activities, call) => activities.releaseLock(call));
  run.lock.mark('none');
  return released === undefined ? [STILL_LOCKED] : [];
}

const STILL_LOCKED: Finding = {
  reason: 'LeftInCluster',
  message: 'The cluster may still be locked. The next run from this Temporal takes the lock over.',
  commands: [CLEAR_LOCK_COMMAND],
};
