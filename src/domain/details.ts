import { signalCommand } from './contract.js';
import type { Finding } from './finding.js';
import { markdownCode as code, markdownText as text } from './markdown.js';
import { describeTarget } from './plan.js';
import type { NodeStep, Progress } from './progress.js';

const MOST_ITEMS = 10;
const AT_REST: NodeStep[] = ['pending', 'done', 'removed'];

/** What the Web UI shows of a run: what is happening, and what to do about it. */
export function renderDetails(progress: Progress, workflowId: string): string {
  const { cluster, state, outcome, target, stages, nodes, waitingOn, problems, warnings } = progress;
  const pause = progress.conditions.find(({ type, status }) => type === 'Paused' && status === 'True');
  const stageLines = stages.map(
    ({ kind, to, done, total }) => `${describeTarget({ [kind]: to })}: ${done} of ${total} steps`,
  );
  const nodeLines = nodes
    .filter(({ step }) => !AT_REST.includes(step))
    .map(({ name, step }) => `${code(name)} ${step}`);
  return [
    `**${text(cluster)}: ${outcome ?? state}.** ${progress.generation > 0 ? `The target is ${describeTarget(target)}.` : ''}`,
    ...(pause ? [`Paused: ${text(pause.message)}`] : []),
    ...section('Problems', problems.map(item)),
    ...section(state === 'blocked' ? 'Blocked on' : 'Waiting on', waitingOn.map(item)),
    ...section(
      'What you can do',
      choices(progress).map(([signal, effect]) => `${effect}: ${code(signalCommand(workflowId, signal))}`),
    ),
    ...section('Stages', stageLines),
    ...section('Nodes', nodeLines),
    ...section('Warnings', warnings.toReversed().map(item)),
  ].join('\n\n');
}

function choices({ state }: Progress): [signal: string, effect: string][] {
  const abort: [string, string] = ['abort', 'End the run and clean up'];
  if (state === 'blocked') return [['retry', 'Try again'], ['skip', 'Go on without it'], abort];
  if (state === 'paused') return [['resume', 'Go on'], abort];
  if (state === 'aborting') return [['abort', 'Stop waiting for the nodes in flight']];
  return state === 'finished' ? [] : [['pause', 'Start no more nodes'], abort];
}

function section(heading: string, items: string[]): string[] {
  if (items.length === 0) return [];
  const more = items.length > MOST_ITEMS ? [`and ${items.length - MOST_ITEMS} more`] : [];
  return [`**${heading}**`, [...items.slice(0, MOST_ITEMS), ...more].map((line) => `- ${line}`).join('\n')];
}

function item({ node, message, remedy }: Finding): string {
  const subject = node && !message.includes(node) ? `${code(node)}: ` : '';
  return subject + text(message) + (remedy ? ` ${code(remedy)}` : '');
}
