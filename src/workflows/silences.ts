import { condition } from '@temporalio/workflow';
import type { Run } from './run.js';
import { aside } from './waits.js';

const LEASE_MS = 15 * 60_000;
const RENEW_MS = 5 * 60_000;
/** Alerts take a while to clear after the last node is back. */
const TAIL_MS = 5 * 60_000;

/** Renews the silences while the run is at work. They lapse if it parks, or if its worker dies. */
export async function holdSilences(run: Run): Promise<void> {
  const { state } = run;
  const parked = () => run.blocked || (run.idle && (run.paused || !run.window.open));
  const atWork = () => state.hooks.length > 0 && run.request.silences.length > 0 && !parked();
  for (;;) {
    await condition(atWork);
    const { silences } = run.request;
    await aside(run, 'renew silences', (act, call) => act.holdSilences(call, { silences, leaseMs: LEASE_MS }));
    await condition(() => run.request.silences !== silences || !atWork(), RENEW_MS, { summary: 'renew silences' });
  }
}

export async function releaseSilences(run: Run): Promise<void> {
  const silences = run.state.request?.silences ?? [];
  if (!run.state.started || silences.length === 0) return;
  await aside(run, 'end silences', (act, call) =>
    act.holdSilences(call, { silences, leaseMs: TAIL_MS, onlyIfActive: true }),
  );
}
