import { signalCommand } from '../../api/cluster-upgrade.js';
import type { Finding } from '../../api/finding.js';
import { type FleetProgress, type FleetSignal, fleetIdOf, isSettled } from '../../api/fleet-upgrade.js';
import { markdownCode as code, markdownText as text } from '../../api/markdown.js';

const MOST_FINDINGS = 20;

/** What the Web UI shows of a fleet: what holds it up, what to do about that, and where each cluster stands. */
export function renderFleetDetails(progress: FleetProgress): string {
  const { fleet, state, outcome, pauseReason, clusters, problems, waitingOn, warnings } = progress;
  const waves = [...new Set(clusters.map(({ wave }) => wave))].map((number) => {
    const members = clusters.filter(({ wave }) => wave === number);
    return `${number}. ${members.map(({ name, step }) => `${code(name)} ${step}`).join(', ')}`;
  });
  const commands = choices(progress).map(
    ([signal, effect]) => `- ${effect}: ${code(signalCommand(fleetIdOf(fleet), signal))}`,
  );
  const sections = {
    Problems: markdownFindings(problems),
    [state === 'blocked' ? 'Blocked on' : 'Waiting on']: markdownFindings(waitingOn),
    'What you can do': commands,
    Waves: waves,
    Warnings: markdownFindings(warnings.toReversed()),
  };
  return [
    `**${text(fleet)}: ${outcome ?? state}.** ${clusters.filter(isSettled).length} of ${clusters.length} clusters are done.`,
    ...(pauseReason === undefined ? [] : [`Paused: ${text(pauseReason)}`]),
    ...Object.entries(sections).flatMap(([title, lines]) =>
      lines.length > 0 ? [`**${title}**`, lines.join('\n')] : [],
    ),
  ].join('\n\n');
}

function choices({ state, pauseReason }: FleetProgress): [FleetSignal, effect: string][] {
  if (state === 'finished') return [];
  if (state === 'aborting') return [['abort', 'Stop waiting for the clusters in flight']];
  const abort: [FleetSignal, string] = ['abort', 'Abort the clusters in flight, and end'];
  if (state === 'blocked') return [['skip', 'Go on without the clusters in trouble'], abort];
  return [pauseReason === undefined ? ['pause', 'Start no more clusters'] : ['resume', 'Go on'], abort];
}

export function markdownFindings(findings: Finding[]): string[] {
  const shown = findings.slice(0, MOST_FINDINGS);
  const lines = shown.map(({ message, remedy }) => `- ${text(message)}${remedy ? ` ${code(remedy)}` : ''}`);
  return shown.length < findings.length ? [...lines, `- and ${findings.length - shown.length} more`] : lines;
}
