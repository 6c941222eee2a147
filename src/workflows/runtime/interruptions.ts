import { CancellationScope, condition, isCancellation } from '@temporalio/workflow';
import type { Finding } from '../../api/finding.js';

/** Work was stopped on purpose: by pause, abort, a closing window or trouble on another node. */
export class Stopped extends Error {}

/** Work was set aside just as it is, so that the workflow can plan again or continue as new. */
export class Parked extends Error {}

/** An operator skipped what was being waited for. */
export class Skipped extends Error {}

/** The node being worked on has left the cluster, and its change had not yet touched it, or was already verified. */
export class Removed extends Error {}

/** A wait was given up at the point where it would have blocked. */
export class Abandoned extends Error {
  constructor(readonly findings: Finding[]) {
    super();
  }
}

/** The workflow cannot go on. Any error but these six is a bug, which fails the task and leaves the workflow be. */
export class Fatal extends Error {
  constructor(readonly findings: Finding[]) {
    super();
  }
}

/** Runs `work`, cancels it as soon as `stop` holds, and then throws `Stopped`. Work that finishes first still counts. */
export async function unless<T>(stop: () => boolean, work: () => Promise<T>): Promise<T> {
  if (stop()) throw new Stopped();
  const scope = new CancellationScope();
  let settled = false;
  let stopped = false;
  condition(() => settled || stop()).then(
    () => {
      stopped = !settled;
      if (stopped) scope.cancel();
    },
    // The enclosing scope was cancelled, which reaches `work` by itself.
    () => {},
  );
  try {
    return await scope.run(work);
  } catch (error) {
    throw stopped && isCancellation(error) ? new Stopped() : error;
  } finally {
    settled = true;
  }
}

/** Turns these kinds of interruption into undefined. */
export function catching<T>(kinds: (new (...args: never[]) => Error)[], work: Promise<T>): Promise<T | undefined> {
  return work.catch((error: unknown) => {
    if (kinds.some((kind) => error instanceof kind)) return undefined;
    throw error;
  });
}
