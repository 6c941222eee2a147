import type { StateOf } from '../../../api/carried.js';
import type { NodeRef } from '../../../api/plan.js';
import { catching, Skipped } from '../../runtime/interruptions.js';
import type { Run } from '../run.js';
import { waitFor } from '../waits/wait-for.js';

/** Whether the run has saved etcd, or an operator has said not to. */
export class Snapshot {
  #taken: boolean;

  constructor(carried?: StateOf<'snapshot'>) {
    this.#taken = carried?.taken ?? false;
  }

  get carried(): StateOf<'snapshot'> {
    return { taken: this.#taken };
  }

  get isDue(): boolean {
    return !this.#taken;
  }

  settle(): void {
    this.#taken = true;
  }
}

export async function takeSnapshot(run: Run, node: NodeRef): Promise<void> {
  if (!run.snapshot.isDue) return;
  await catching(
    [Skipped],
    waitFor(run, { for: 'snapshot' }, (activities, call) => activities.snapshotEtcd(call, { node })),
  );
  run.snapshot.settle();
}
