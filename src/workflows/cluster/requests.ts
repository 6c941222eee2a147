import type { Amendment } from '../../api/activities.js';
import type { StateOf } from '../../api/carried.js';
import type { RequestReceipt } from '../../api/cluster-upgrade.js';
import type { Finding } from '../../api/finding.js';
import { describeTarget, type Target } from '../../api/plan.js';
import type { RequestRecord } from '../../api/progress.js';
import type { GivenRequest, Request } from '../../api/request.js';

export type RequestEntry = Readonly<StateOf<'requests'>['entries'][number]>;

const MOST_PENDING = 50;
/** Pending requests travel in payloads, and one that is over Temporal's limit would end the workflow. */
const MOST_PENDING_CHARACTERS = 400_000;
const MOST_JUDGED = 20;

/** The request in force, those that wait to be judged, and the last few verdicts. */
export class Requests {
  readonly #state: StateOf<'requests'>;
  #inForce: Request | undefined;
  #lastProblems: Finding[] = [];
  #wasDryRun = false;

  constructor(state: StateOf<'requests'> = { target: {}, generation: 0, entries: [] }) {
    this.#state = state;
  }

  get carried(): StateOf<'requests'> {
    return this.#state;
  }

  get inForce(): Request | undefined {
    return this.#inForce;
  }

  /** The request in force, as it was written. */
  get given(): GivenRequest | undefined {
    return this.#state.given;
  }

  get target(): Target {
    return this.#state.target;
  }

  /** How many requests have changed the run. */
  get generation(): number {
    return this.#state.generation;
  }

  /** Oldest first. */
  get pending(): RequestEntry[] {
    return this.#state.entries.filter(({ verdict }) => verdict === 'pending');
  }

  get hasPending(): boolean {
    return this.#state.entries.some(({ verdict }) => verdict === 'pending');
  }

  get verdicts(): RequestRecord[] {
    return this.#state.entries.map(({ id, receivedAt, verdict, message }) => ({ id, receivedAt, verdict, message }));
  }

  /** Why the latest request to be rejected was. */
  get lastProblems(): Finding[] {
    return this.#lastProblems;
  }

  /** Whether the run is a dry one or, if no request was accepted, was meant to be. */
  get isDryRun(): boolean {
    return this.#inForce?.dryRun ?? this.#wasDryRun;
  }

  /** Only the request as it was written is carried, and is parsed again. */
  restore({ request }: { request?: Request }): void {
    this.#inForce = request;
  }

  receive(body: unknown, { id, identity }: RequestReceipt = {}): undefined {
    const receivedAt = new Date().toISOString();
    const entry: RequestEntry = { id, identity, receivedAt, verdict: 'pending', message: '', body };
    this.#state.entries.push(entry);
    const { pending } = this;
    const refuse = (message: string) => this.reject(entry, [{ reason: 'InvalidRequest', message }]);
    if (pending.length > MOST_PENDING) refuse(`${MOST_PENDING} requests are already waiting to be judged.`);
    else if (JSON.stringify(pending).length > MOST_PENDING_CHARACTERS) refuse('The request is too large.');
  }

  /** Keeps a `run-now` until the request that it follows has its verdict. */
  attachRunNow(entry: RequestEntry): void {
    Object.assign(entry, { runNow: true });
  }

  accept(entry: RequestEntry, { given, request, target, changed }: Amendment): void {
    const news = this.inForce ? `It changed ${changed.join(', ')}. ` : '';
    Object.assign(this.#state, { given, target, generation: this.generation + 1 });
    this.#inForce = request;
    this.#settle(entry, 'accepted', `${news}The target is ${describeTarget(target)}.`);
  }

  acknowledge(entry: RequestEntry): void {
    this.#settle(entry, 'unchanged', 'The run already had this request.');
  }

  reject(entry: RequestEntry, problems: Finding[]): void {
    const { body } = entry;
    this.#lastProblems = problems;
    this.#wasDryRun = typeof body === 'object' && body !== null && 'dryRun' in body && body.dryRun === true;
    this.#settle(entry, 'rejected', problems.map(({ message }) => message).join('\n'));
  }

  leaveUnserved(): void {
    const message = 'The run was aborted first. Send the request again to start a new one.';
    for (const entry of this.pending) this.#settle(entry, 'unserved', message);
  }

  #settle(entry: RequestEntry, verdict: RequestEntry['verdict'], message: string): void {
    Object.assign(entry, { verdict, message, body: undefined, identity: undefined, runNow: undefined });
    const forgotten = this.#state.entries.filter((other) => other.verdict !== 'pending').slice(0, -MOST_JUDGED);
    this.#state.entries = this.#state.entries.filter((other) => !forgotten.includes(other));
  }
}
