import type { Command } from 'commander';
import type { OperatorSignal } from '../../client/index.js';
import type { SignalInput } from '../../domain/contract.js';
import {
  addExamples,
  addOutputOption,
  addTemporalOptions,
  type OutputOptions,
  type TemporalOptions,
} from '../options.js';

interface SignalOptions extends TemporalOptions, OutputOptions {
  reason?: string;
}

const SIGNALS: { name: OperatorSignal; description: string; takesNode?: true }[] = [
  { name: 'pause', description: 'start no more nodes; those already installing are seen through' },
  { name: 'resume', description: 'carry on after a pause' },
  { name: 'abort', description: 'finish the nodes in flight, clean up and end the run; twice, stop waiting for them' },
  { name: 'run-now', description: 'ignore maintenance windows for the present target' },
  { name: 'retry', description: 'try again what is blocked', takesNode: true },
  { name: 'skip', description: 'leave out what is blocked or waiting', takesNode: true },
];

export function registerSignals(program: Command): void {
  for (const { name, description, takesNode } of SIGNALS) {
    const command = program.command(name).description(description).argument('<cluster>');
    if (takesNode) command.argument('[node]', 'only this node');
    command.option('--reason <text>', "why; kept in the run's history");
    addTemporalOptions(addOutputOption(command));
    addExamples(command, `belay ${name} prod${takesNode ? ' w-2' : ''} --reason 'ticket 4711'`).action(() => {
      const [cluster = '', node] = command.args;
      const options = command.opts<SignalOptions>();
      return send(name, cluster, { node, reason: options.reason }, options);
    });
  }
}

async function send(name: OperatorSignal, cluster: string, input: SignalInput, options: SignalOptions): Promise<void> {
  const [{ connect }, { printJson }, { plainLine, renderFinding }] = await Promise.all([
    import('../temporal.js'),
    import('../render/run-view.js'),
    import('../render/text.js'),
  ]);
  await using client = await connect(options);
  const upgrade = client.upgradeOf(cluster);
  await upgrade.signal(name, input);

  // Temporal accepts any signal. Only the run can tell whether it had an effect.
  const { progress, stale } = await upgrade.status();
  const ignored = progress.warnings.filter(
    ({ reason, message }) => reason.includes('Signal') && message.includes(name),
  );
  console.error(plainLine(`Sent ${name} to ${cluster}, which is ${progress.outcome ?? progress.state}.`));
  for (const warning of stale ? [stale] : ignored.slice(-1)) console.error(`warning: ${renderFinding(warning)}`);
  if (options.output === 'json') printJson(progress);
}
