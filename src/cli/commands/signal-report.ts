import type { Finding } from '../../api/finding.js';
import type { Progress } from '../../api/progress.js';
import type { RunStatus } from '../../client/index.js';
import type { OutputOptions } from '../options.js';
import { printJson } from '../render/run-view.js';
import { plainLine, renderFinding } from '../render/text.js';

type Signalled = RunStatus<Pick<Progress, 'state' | 'outcome'> & { warnings: Finding[] }>;

/** Temporal accepts any signal. Only the workflow can tell whether it had an effect, which its `status` shows. */
export function reportSignal(signal: string, receiver: string, status: Signalled, { output }: OutputOptions): void {
  const { progress, stale } = status;
  console.error(plainLine(`Sent ${signal} to ${receiver}, which is ${progress.outcome ?? progress.state}.`));
  const warning = stale ?? progress.warnings.findLast(({ message }) => message.startsWith(`${signal} was ignored`));
  if (warning) console.error(`warning: ${renderFinding(warning)}`);
  if (output === 'json') printJson(progress);
}
