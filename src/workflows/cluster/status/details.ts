import { signalCommand } from '../../../api/command.js';
import {
  markdownCode as code,
  markdownCommand,
  markdownFinding,
  markdownList,
  markdownSection,
  markdownText as text,
} from '../../../api/markdown.js';
import { describeTarget } from '../../../api/plan.js';
import type { NodeStep, Progress } from '../../../api/progress.js';
import { describeStage } from '../../../api/stages.js';

const MOST_ITEMS = 10;
const AT_REST: NodeStep[] = ['pending', 'done', 'removed'];

/** What the Web UI shows of a run: what is happening, and what to do about it. */
export function renderDetails(progress: Progress, workflowId: string): string {
  const { cluster, state, outcome, target, stages, nodes, waitingOn, problems, warnings } = progress;
  const pause = progress.conditions.find(({ type, status }) => type === 'Paused' && status === 'True');
  const aim = progress.generation > 0 ? ` The target is ${describeTarget(target)}.` : '';
  const busy = nodes.filter(({ step }) => !AT_REST.includes(step));
  // A selector can leave out hundreds of nodes, which must not crowd out those at work.
  const shown = [...busy.filter(({ step }) => step !== 'skipped'), ...busy.filter(({ step }) => step === 'skipped')];
  return [
    `**${text(cluster)}: ${outcome ?? state}.**${aim}`,
    ...(pause ? [`Paused: ${text(pause.message)}`] : []),
    ...section('Problems', problems, markdownFinding),
    ...section(state === 'blocked' ? 'Blocked on' : 'Waiting on', waitingOn, markdownFinding),
    ...section('What you can do', choices(progress), ([signal, label]) =>
      markdownCommand(signalCommand(label, workflowId, signal)),
    ),
    ...section('Stages', stages, (stage) => `${describeStage(stage)}: ${stage.done} of ${stage.total} steps`),
    ...section('Nodes', shown, ({ name, step }) => `${code(name)} ${step}`),
    ...section('Warnings', warnings.toReversed(), markdownFinding),
  ].join('\n\n');
}

function choices({ state }: Progress): [signal: string, label: string][] {
  const abort: [string, string] = ['abort', 'End the run and clean up'];
  if (state === 'blocked') return [['retry', 'Try again'], ['skip', 'Go on without it'], abort];
  if (state === 'paused') return [['resume', 'Go on'], abort];
  if (state === 'aborting') return [['abort', 'Stop waiting for the nodes in flight']];
  return state === 'finished' ? [] : [['pause', 'Start no more nodes'], abort];
}

function section<T>(heading: string, items: T[], line: (item: T) => string): string[] {
  return markdownSection(heading, markdownList(items, line, MOST_ITEMS));
}
