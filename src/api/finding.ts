import { type Command, commandLine } from './command.js';
import type { Reason } from './reasons.js';

/** The one shape of problems, warnings and waits. */
export interface Finding {
  reason: Reason;
  message: string;
  node?: string;
  /** What an operator can run about it, the most useful first. */
  commands?: Command[];
}

/** A finding as it leaves Belay: in progress, in JSON output and in webhooks. */
export interface ShownFinding extends Finding {
  /** The first of `commands`, as a line for a shell. */
  remedy?: string;
}

export function show<F extends Finding>(finding: F): F & { remedy?: string } {
  const [first] = finding.commands ?? [];
  return first ? { ...finding, remedy: commandLine(first) } : finding;
}

/**
 * What an error calls for: `transient` is tried again, `needs-person` blocks the run until an operator answers, and
 * `invalid` ends it.
 */
export type Severity = 'transient' | 'needs-person' | 'invalid';

/** An error that is fit to show: it names its cause and holds nothing secret. */
export class Trouble extends Error {
  override readonly name: string = 'Trouble';

  constructor(
    readonly severity: Severity,
    readonly finding: Finding,
  ) {
    super(finding.message);
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Ends a message with a full stop, unless it ends in lines that are quoted from a log. */
export function sentence(text: string): string {
  return text.includes('\n') ? text : `${text}.`;
}

export function distinct(...lists: Finding[][]): Finding[] {
  return [...new Map(lists.flat().map((finding) => [finding.message + finding.node, finding])).values()];
}
