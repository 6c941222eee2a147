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

  /** Starts no more nodes. Those past their point of no return are seen through. */
  pause(input?: Pick<SignalInput, 'reason'>): Promise<void> {
    return this.signal('pause', input);
  }

  resume(input?: Pick<SignalInput, 'reason'>): Promise<void> {
    return this.signal('resume', input);
  }

  /** Waits for the nodes in flight, cleans up and ends the run. A second call ends the wait. */
  abort(input?: Pick<SignalInput, 'reason'>): Promise<void> {
    return this.signal('abort', input);
  }

  /** Ignores maintenance windows, for the present target only. */
  runNow(input?: Pick<SignalInput, 'reason'>): Promise<void> {
    return this.signal('run-now', input);
  }

  /** Tries again whatever is blocked at this moment, or only the given node. */
  retry(input?: SignalInput): Promise<void> {
    return this.signal('retry', input);
  }

  /** Leaves out whatever is blocked or waiting at this moment, or only the given node. */
  skip(input?: SignalInput): Promise<void> {
    return this.signal('skip', input);
  }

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
