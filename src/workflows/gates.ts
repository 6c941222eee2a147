import { condition, sleep } from '@temporalio/workflow';
import { done, waiting } from '../domain/outcome.js';
import type { NodeRef } from '../domain/plan.js';
import { openHooks } from './hooks.js';
import { catching, Stopped, unless } from './interruptions.js';
import { announce } from './reporting.js';
import type { Run } from './run.js';
import { waitOrPass } from './waits.js';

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
  const hooksBegun = state.hooks.some((span) => !span.node && span.before.length > 0);
  if (!hooksBegun) {
    do {
      await awaitTurn(run);
      await catching(
        Stopped,
        unless(
          () => run.mustHold(),
          () => passHealthChecks(run),
        ),
      );
    } while (run.mustHold());
  }
  if (!state.started) announce(run, { event: 'started', causes: [] });
  state.started = true;
  await openHooks(run);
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
    const timeoutMs =
      soakMs + Math.max(soakMs > 0 ? 2 * SOAK_LOOK_MS : 0, ...healthChecks.map(({ timeout }) => timeout));
    await waitOrPass(run, { summary: 'health checks', kind: 'reading', timeoutMs }, async (act, call) => {
      const soakLeft = (state.healthySince ?? Date.now()) + soakMs - Date.now();
      if (state.healthySince !== undefined && soakLeft > 0) {
        await sleep(Math.min(soakLeft, SOAK_LOOK_MS, Math.ceil(soakMs / 4)), { summary: 'soak' });
      }
      // While soaking, one bad look must count, so the activity may not wait for a better one.
      const outcome = await act.checkHealth(
        state.healthySince === undefined ? call : { ...call, holdMs: 0 },
        healthChecks,
      );
      if (outcome.kind !== 'done') {
        state.healthySince = undefined;
        return outcome;
      }
      const until = (state.healthySince ??= Date.now()) + soakMs;
      if (Date.now() >= until) return done();
      return waiting({
        reason: 'Soaking',
        message: `The health checks pass, and must keep passing until ${new Date(until).toISOString()}.`,
      });
    });
  }
  state.healthDue = false;
  state.healthySince = undefined;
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
    if (changesAt === undefined) await condition(changed);
    else
      await condition(changed, Math.max(changesAt - Date.now(), 1), {
        summary: open ? 'window closes' : 'window opens',
      });
    // The plan may be days old by the time that a window opens.
    if (!open && run.window.open && run.idle && run.state.stage) run.state.stale = true;
  }
}

/** An abort waits for the nodes in flight, but no longer than `nodes.timeout`. */
export async function enforceAbort(run: Run): Promise<void> {
  await condition(() => run.aborting);
  if (run.idle || !run.state.request) return;
  await condition(() => run.givenUp, run.request.nodes.timeout, { summary: 'abort waits for nodes in flight' });
  run.givenUp = true;
}
