import { abortable } from '../../client/abortable.js';
import type { OperatorSignal, RunStatus, SignalInput } from '../../client/index.js';
import type { OutputOptions, TemporalOptions } from '../options.js';
import { printJson } from '../render/run-view.js';
import { plainLine, renderFinding } from '../render/text.js';
import { connect } from '../temporal.js';

export interface SignalOptions extends TemporalOptions, OutputOptions {
  reason?: string;
}

/** A pause or an abort is urgent, and must not wait long for a worker that may be dead. */
const GLANCE_MS = 1000;

export async function send(name: OperatorSignal, cluster: string, input: SignalInput, options: SignalOptions) {
  await using client = await connect(options);
  const upgrade = client.upgradeOf(cluster);
  const glance = abortable(client.temporal, AbortSignal.timeout(GLANCE_MS), () => upgrade.status());
  const known = new Set(ignoredIn(await glance.catch(() => undefined)).map(({ message }) => message));
  await upgrade.signal(name, input);

  // Temporal accepts any signal. Only the run can tell whether it had an effect.
  const after = await upgrade.status();
  const { progress, stale } = after;
  const ignored = ignoredIn(after).filter(({ message }) => message.startsWith(name) && !known.has(message));
  console.error(plainLine(`Sent ${name} to ${cluster}, which is ${progress.outcome ?? progress.state}.`));
  for (const warning of stale ? [stale] : ignored) console.error(`warning: ${renderFinding(warning)}`);
  if (options.output === 'json') printJson(progress);
}

function ignoredIn(status: RunStatus | undefined) {
  return status?.progress.warnings.filter(({ reason }) => reason === 'SignalIgnored') ?? [];
}
