import { createLogUpdate } from 'log-update';
import type { Progress, RunStatus } from '../../client/index.js';
import type { OutputOptions } from '../options.js';
import { describeChanges } from './changes.js';
import { renderHeadline, renderNotes, renderStatus } from './progress.js';
import { type Colors, colorsFor, renderFinding } from './text.js';

/** Shows a run as it goes: redrawn in place on a terminal, and as a line for each change elsewhere. */
export class RunView implements Disposable {
  readonly #stream: NodeJS.WriteStream;
  readonly #colors: Colors;
  readonly #redraw: ReturnType<typeof createLogUpdate> | undefined;
  readonly #noted = new Set<string>();
  #last: RunStatus | undefined;
  /** The last progress that was more than a memo. */
  #detailed: Progress | undefined;

  constructor(private readonly output: OutputOptions['output']) {
    this.#stream = output === 'json' ? process.stderr : process.stdout;
    this.#colors = colorsFor(this.#stream);
    // Hiding the cursor would install signal handlers that end the process before it has stopped in order.
    this.#redraw = isLive(this.#stream) ? createLogUpdate(this.#stream, { showCursor: true }) : undefined;
  }

  update(status: RunStatus): void {
    const { progress, stale } = status;
    if (!this.#redraw) {
      const lines = stale ? [] : describeChanges(this.#detailed, progress);
      if (stale && stale.message !== this.#last?.stale?.message) this.note(`warning: ${renderFinding(stale)}`);
      for (const line of lines) this.#stream.write(`${new Date().toTimeString().slice(0, 8)} ${line}\n`);
    }
    this.#last = status;
    if (!stale) this.#detailed = progress;
    for (const note of renderNotes({ ...progress, problems: [] })) {
      if (!this.#noted.has(note)) this.note(note);
      this.#noted.add(note);
    }
    const shown = stale && this.#detailed ? { ...status, progress: this.#detailed } : status;
    this.#redraw?.(renderStatus(shown, this.#colors, this.#stream.rows));
  }

  /** A line that stays, above the live view. */
  note(text: string): void {
    this.#redraw?.clear();
    console.error(text);
  }

  /** Leaves the last status behind: on the screen, and as the one JSON document if that was asked for. */
  [Symbol.dispose](): void {
    const last = this.#last;
    if (!last) return;
    const { progress } = last;
    if (this.#redraw) this.#redraw.done();
    else if (last.closedAt && last.failure !== 'Refused') this.#stream.write(`${renderHeadline(last, this.#colors)}\n`);
    for (const problem of renderNotes({ ...progress, warnings: [] })) console.error(problem);
    if (this.output === 'json') printJson(progress);
  }
}

export function isLive(stream: NodeJS.WriteStream): boolean {
  return stream.isTTY === true && process.env.TERM !== 'dumb';
}

export function printJson(value: unknown): void {
  console.log(JSON.stringify(value, null, 2));
}
