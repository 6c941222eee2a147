import { type ClusterProgress, type FleetProgress, isInTrouble, isSettled } from '../../api/fleet-upgrade.js';
import { describeTarget } from '../../api/plan.js';
import type { FleetStatus } from '../../client/index.js';
import type { OutputOptions } from '../options.js';
import { describeWait } from './progress.js';
import { printJson } from './run-view.js';
import { type Colors, plainLine, renderFinding, table } from './text.js';

/** The whole picture of a fleet. */
export function renderFleetStatus(progress: FleetProgress, colors: Colors): string {
  const paint = (cluster: ClusterProgress) => {
    if (isInTrouble(cluster)) return colors.red;
    if (cluster.step === 'pending' || cluster.step === 'skipped') return colors.dim;
    return isSettled(cluster) ? colors.green : colors.cyan;
  };
  const rows = progress.clusters.map((cluster) => {
    const { wave, name, step, target } = cluster;
    return [String(wave), plainLine(name), paint(cluster)(step), describeTarget(target)];
  });
  const sections = [
    [colors.bold(headline(progress))],
    rows.length > 0 ? table([['WAVE', 'CLUSTER', 'STATE', 'TARGET'].map(colors.dim), ...rows]) : [],
    progress.waitingOn.map((wait) => (wait.blocked ? colors.red : colors.yellow)(describeWait(wait))),
    notes(progress),
  ];
  return sections.flatMap((lines) => (lines.length > 0 ? lines.join('\n') : [])).join('\n\n');
}

/** Shows a fleet as it goes, a line for each change. A rollout takes hours, so a log serves better than a redraw. */
export class FleetView implements Disposable {
  #last: FleetStatus | undefined;
  #lines = new Set<string>();
  readonly #noted = new Set<string>();

  constructor(private readonly output: OutputOptions['output']) {}

  update(status: FleetStatus): void {
    const { progress, stale } = status;
    if (stale && stale.message !== this.#last?.stale?.message) console.error(`warning: ${renderFinding(stale)}`);
    this.#last = status;
    if (stale) return;

    const lines = [
      ...progress.clusters.flatMap(({ name, step }) => (step === 'pending' ? [] : plainLine(`${name}: ${step}`))),
      headline(progress),
      ...progress.waitingOn.map(describeWait),
    ];
    const stream = this.output === 'json' ? process.stderr : process.stdout;
    const time = new Date().toTimeString().slice(0, 8);
    for (const line of lines) if (!this.#lines.has(line)) stream.write(`${time} ${line}\n`);
    this.#lines = new Set(lines);
    for (const note of notes(progress)) {
      if (!this.#noted.has(note)) console.error(note);
      this.#noted.add(note);
    }
  }

  [Symbol.dispose](): void {
    if (this.#last && this.output === 'json') printJson(this.#last.progress);
  }
}

function headline({ fleet, state, outcome, wave, pauseReason, clusters }: FleetProgress): string {
  const place = outcome === null && wave > 0 ? `, wave ${wave} of ${clusters.at(-1)?.wave}` : '';
  const pause = pauseReason === undefined ? '' : ` (${state === 'paused' ? '' : 'pausing: '}${pauseReason})`;
  return plainLine(`Fleet ${fleet}: ${outcome ?? state}${place}${pause}`);
}

function notes({ warnings, problems }: FleetProgress): string[] {
  const labelled = (label: string, findings: typeof warnings) => findings.map((one) => label + renderFinding(one));
  return [...labelled('warning: ', warnings), ...labelled('error: ', problems)];
}
