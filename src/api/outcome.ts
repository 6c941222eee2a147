import type { Finding } from './finding.js';
import type { Reason } from './reasons.js';
import { shortHash } from './short-hash.js';

/**
 * What one look at the cluster found. A workflow cannot see Temporal's own retries, so activities return their causes
 * as values, which keeps `waitingOn` live.
 */
export type Outcome<T = null> = { kind: 'done'; value: T } | Unfinished;

export type Unfinished =
  /** Not yet. It may clear by itself, so look again. With `timeoutMs`, these causes are late sooner than the wait is. */
  | { kind: 'waiting'; findings: Finding[]; timeoutMs?: number }
  /** It needs a person. With `recheck`, what they do can be seen, so the run goes on without being told. */
  | { kind: 'blocked'; findings: Finding[]; recheck?: true };

export function done(): Outcome;
export function done<const T>(value: T): Outcome<T>;
export function done(value: unknown = null): Outcome<unknown> {
  return { kind: 'done', value };
}

export function waiting(...findings: Finding[]): Unfinished {
  return { kind: 'waiting', findings };
}

export function blocked(...findings: Finding[]): Unfinished {
  return { kind: 'blocked', findings };
}

export function blockedUntilFixed(...findings: Finding[]): Unfinished {
  return { kind: 'blocked', findings, recheck: true };
}

/** Whether what stands in the way is that there is no such Node any more. */
export function isRemoval({ findings }: Unfinished): boolean {
  return findings.some(({ reason }) => reason === 'NodeRemoved');
}

/** The first argument of every activity: whose work it is, and how long it may wait for its outcome. */
export interface PollOptions {
  /** A context in the worker's talosconfig. */
  cluster: string;
  /** Talos' ID of the cluster, pinned by the first reading. Any other cluster is refused. */
  clusterId?: string;
  /** The workflow's `firstExecutionRunId`, which outlives continue-as-new. */
  run: string;
  /** Keep looking for this long. At 0, look once. */
  pollMs: number;
  /** After this long, return as soon as the causes differ from `known`. */
  quietMs: number;
  /** The `digest` of the causes that the workflow already shows. */
  known?: string;
  /** The wait is past its deadline. */
  late?: boolean;
  /** The reason of the block that an operator has answered with `retry`. */
  retried?: Reason;
}

/** Tells one list of causes from another without carrying their text through history again. */
export function digest(findings: Finding[]): string {
  return shortHash(findings.map(({ reason, message }) => reason + message).join());
}
