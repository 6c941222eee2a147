import { condition, sleep, workflowInfo } from '@temporalio/workflow';
import { signalCommand } from '../api/command.js';
import { done, type Outcome, type PollOptions, waiting } from '../api/outcome.js';
import type { NodeRef } from '../api/plan.js';
import { openHooks } from './hooks.js';
import { Stopped, unless } from './interruptions.js';
import { announce } from './reporting.js';
import type { Run } from './run.js';
import { type Act, waitOrPass } from './waits.js';

export const HEALTH_CHECKS = 'health checks';
const SOAK_LOOK_MS = 10_000;

/** Waits until the run is neither paused nor outside its window. */
export async function awaitTurn(run: Run): Promise<void> {
  await condition(() => !run.mustHold() || run.windingDown);
  run.checkpoint();
}

/** The gates before a stage's first change. The first stage also opens the run's hooks. */
export async function openStage(run: Run): Promise<void> {
  const { state } = run;
  // A before hook that was parked has passed these gates already.
  const hookUnderWay = state.hooks.some((span) => !span.node && span.before.length > 0);
  if (!hookUnderWay) await awaitHealthyTurn(run);
  if (!state.started) announce(run, { event: 'started', causes: [] });
  state.started = true;
  await openHooks(run);
}

async function awaitHealthyTurn(run: Run): Promise<void> {
  const held = () => run.mustHold();
  for (;;) {
    await awaitTurn(run);
    try {
      await unless(held, () => passHealthChecks(run));
      if (!held()) return;
    } catch (error) {
      if (!(error instanceof Stopped)) throw error;
    }
  }
}

/** Whether anything stands between one node and the next, besides the budget. */
export function isHealthGated({ request }: Run): boolean {
  return request.healthChecks.length > 0 || request.nodes.soak > 0;
}

/** Waits until every health check passes and, after a change, has kept passing for `nodes.soak`. */
export async function passHealthChecks(run: Run): Promise<void> {
  const { state } = run;
  const { healthChecks, nodes } = run.request;
  const soakMs = state.healthDue ? nodes.soak : 0;
  if (healthChecks.length > 0 || soakMs > 0) {
    // Never less than a look beyond the soak, so that a soak that goes well is never late.
    const slackMs = Math.max(soakMs > 0 ? 2 * SOAK_LOOK_MS : 0, ...healthChecks.map(({ timeout }) => timeout));
    const patience = { summary: HEALTH_CHECKS, kind: 'reading', timeoutMs: soakMs + slackMs } as const;
    // Time in which nobody looked, such as a pause, proves nothing.
    if (!run.isParked(HEALTH_CHECKS)) state.healthySince = undefined;
    await waitOrPass(run, patience, (act, call) => lookAtHealth(run, soakMs, act, call));
  }
  state.healthDue = false;
}

async function lookAtHealth({ state, request }: Run, soakMs: number, act: Act, call: PollOptions): Promise<Outcome> {
  const { healthySince } = state;
  const leftMs = healthySince === undefined ? 0 : healthySince + soakMs - Date.now();
  if (leftMs > 0) await sleep(Math.min(leftMs, SOAK_LOOK_MS, Math.ceil(soakMs / 4)), { summary: 'soak' });

  // While soaking, one bad look must count, so the activity may not wait for a better one.
  const outcome = await act.checkHealth(
    healthySince === undefined ? call : { ...call, holdMs: 0 },
    request.healthChecks,
  );
  state.healthySince = outcome.kind === 'done' ? (healthySince ?? Date.now()) : undefined;
  // The soak itself is not held against a check that fails during it.
  if (outcome.kind === 'waiting' && outcome.timeoutMs) return { ...outcome, timeoutMs: outcome.timeoutMs + soakMs };
  if (state.healthySince === undefined) return outcome;

  const until = state.healthySince + soakMs;
  if (Date.now() >= until) return done();
  return waiting({
    reason: 'Soaking',
    message: `The health checks pass, and must keep passing until ${new Date(until).toISOString()}.`,
    commands: [signalCommand('End the soak', workflowInfo().workflowId, 'skip')],
  });
}

export async function takeSnapshot(run: Run, node: NodeRef): Promise<void> {
  if (run.state.snapshotTaken) return;
  await waitOrPass(run, { summary: 'etcd snapshot', kind: 'reading' }, (act, call) => act.snapshotEtcd(call, { node }));
  run.state.snapshotTaken = true;
}

/** Wakes the run whenever a window opens or closes. */
export async function watchWindows(run: Run): Promise<void> {
  for (;;) {
    const { open, changesAt } = run.window;
    const changed = () => run.window.open !== open || run.window.changesAt !== changesAt;
    const timer = { summary: open ? 'window closes' : 'window opens' };
    await (changesAt === undefined
      ? condition(changed)
      : condition(changed, Math.max(changesAt - Date.now(), 1), timer));
    // The plan may be days old by the time that a window opens.
    if (!open && run.window.open && run.idle && run.state.stage) run.state.stale = true;
  }
}
