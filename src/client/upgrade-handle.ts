import type { Client } from '@temporalio/client';
import { type SignalInput, type SignalName, workflowIdOf } from '../api/cluster-upgrade.js';
import type { Progress } from '../api/progress.js';
import { NoSuchRunError } from './errors.js';
import { RunHandle } from './run-handle.js';

export type OperatorSignal = Exclude<SignalName, 'request'>;

/** The upgrade of one cluster. Where there is none, its methods throw `NoSuchRunError`. */
export class UpgradeHandle extends RunHandle<Progress> {
  constructor(
    client: Client,
    readonly cluster: string,
    runId?: string,
  ) {
    super(client, workflowIdOf(cluster), runId);
  }

  /** Returns once Temporal has the signal. One that had no effect shows in `progress.warnings`. */
  signal(name: OperatorSignal, input: SignalInput = {}): Promise<void> {
    return this.send(name, input);
  }

  protected isProgress(value: unknown): value is Progress {
    return typeof value === 'object' && value !== null && 'state' in value && 'nodes' in value;
  }

  protected outline(known: Progress): Progress {
    return known;
  }

  protected notFound(wanted: 'any' | 'running'): Error {
    return new NoSuchRunError(this.cluster, wanted);
  }
}
