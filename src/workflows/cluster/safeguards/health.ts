import { sleep, workflowInfo } from '@temporalio/workflow';
import type { Activities } from '../../../api/activities.js';
import type { StateOf } from '../../../api/carried.js';
import { signalCommand } from '../../../api/command.js';
import { done, type Outcome, type PollOptions, waiting } from '../../../api/outcome.js';
import type { Request } from '../../../api/request.js';
import { catching, Skipped } from '../../runtime/interruptions.js';
import type { Run } from '../run.js';
import { waitFor } from '../waits/wait-for.js';

const SOAK_LOOK_MS = 10_000;

/** Whether the cluster has been seen healthy since the run last changed it. */
export class Health {
  readonly #state: StateOf<'health'>;

  constructor(state: StateOf<'health'> = { due: false }) {
    this.#state = state;
  }

  get carried(): StateOf<'health'> {
    return this.#state;
  }

  get passingSince(): number | undefined {
    return this.#state.passingSince;
  }

  isDue(request: Request): boolean {
    return this.#state.due && isHealthGated(request);
  }

  /** The cluster is being changed, so the checks must pass, and soak, afresh. */
  disturb(): void {
    this.#state.due = true;
    this.restartSoak();
  }

  restartSoak(): void {
    this.#state.passingSince = undefined;
  }

  sawPassing(): void {
    this.#state.passingSince ??= Date.now();
  }

  settle(): void {
    this.#state.due = false;
  }
}

/** Whether anything stands between one node and the next, besides the budget. */
export function isHealthGated({ healthChecks, nodes }: Request): boolean {
  return healthChecks.length > 0 || nodes.soak > 0;
}

/** Waits until every health check passes and, after a change, has kept passing for `nodes.soak`. */
export async function passHealthChecks(run: Run): Promise<void> {
  const { health, request } = run;
  const soakMs = health.isDue(request) ? request.nodes.soak : 0;
  if (request.healthChecks.length > 0 || soakMs > 0) {
    // Time in which nobody looked, such as a pause, proves nothing.
    if (!run.waits.find({ for: 'health' })) health.restartSoak();
    // Never less than a look beyond the soak, so that a soak that goes well is never late.
    const slackMs = Math.max(soakMs > 0 ? 2 * SOAK_LOOK_MS : 0, ...request.healthChecks.map(({ timeout }) => timeout));
    const options = { for: 'health', timeoutMs: soakMs + slackMs } as const;
    await catching(
      [Skipped],
      waitFor(run, options, (activities, call) => look(run, soakMs, activities, call)),
    );
  }
  health.settle();
}

async function look(
  { health, request }: Run,
  soakMs: number,
  activities: Activities,
  call: PollOptions,
): Promise<Outcome> {
  const since = health.passingSince;
  const leftMs = since === undefined ? 0 : since + soakMs - Date.now();
  if (leftMs > 0) await sleep(Math.min(leftMs, SOAK_LOOK_MS, Math.ceil(soakMs / 4)), { summary: 'soak' });

  // While soaking, one bad look must count, so the activity may not wait for a better one.
  const outcome = await activities.checkHealth(
    since === undefined ? call : { ...call, pollMs: 0 },
    request.healthChecks,
  );
  if (outcome.kind === 'done') health.sawPassing();
  else health.restartSoak();
  // The soak itself is not held against a check that fails during it.
  if (outcome.kind === 'waiting' && outcome.timeoutMs) return { ...outcome, timeoutMs: outcome.timeoutMs + soakMs };
  if (health.passingSince === undefined) return outcome;

  const until = health.passingSince + soakMs;
  if (Date.now() >= until) return done();
  return waiting({
    reason: 'Soaking',
    message: `The health checks pass, and must keep passing until ${new Date(until).toISOString()}.`,
    commands: [signalCommand('End the soak', workflowInfo().workflowId, 'skip')],
  });
}
