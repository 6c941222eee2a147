import type { OperatorSignal, SignalInput } from '../../client/index.js';
import type { OutputOptions, TemporalOptions } from '../options.js';
import { connect } from '../temporal.js';
import { reportSignal } from './signal-report.js';

export interface SignalOptions extends TemporalOptions, OutputOptions {
  reason?: string;
}

export async function send(name: OperatorSignal, cluster: string, input: SignalInput, options: SignalOptions) {
  await using client = await connect(options);
  const upgrade = client.upgradeOf(cluster);
  await upgrade.signal(name, input);
  reportSignal(name, cluster, await upgrade.status(), options);
}
