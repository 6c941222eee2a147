import type { NodeRef } from '../api/plan.js';
import { closeHooks } from './hooks.js';
import { Abandoned, catching, Parked, Removed, Skipped, Stopped } from './interruptions.js';
import type { Run } from './run.js';
import type { Flight } from './state.js';
import { waitFor } from './waits.js';

/** `again` sends the node back to the gates. `dropped` leaves it to the next plan, or out of the run. */
export type Landing = 'done' | 'again' | 'dropped';

/** Runs one node's work, and tidies up after it on every way out: no cordon of ours, and no after hook owed. */
export async function fly(run: Run, node: NodeRef, work: (flight: Flight) => Promise<Landing>): Promise<Landing> {
  const { state } = run;
  const { name } = node;
  const flight = state.flights.find((parked) => parked.node === name) ?? { node: name, standing: 'unclaimed' };
  if (!state.flights.includes(flight)) state.flights.push(flight);

  let parked = false;
  try {
    const landing = await work(flight).catch((error: unknown) => interrupted(run, name, error));
    run.forgetParkedWaits((wait) => wait.node === name);
    if (landing !== 'done' && flight.standing !== 'unclaimed') await standDown(run, node);
    if (landing === 'again' || flight.standing !== 'committed') run.clearStep(name);
    await closeHooks(run, name);
    return landing;
  } catch (error) {
    parked = error instanceof Parked;
    if (parked) return 'again';
    throw error;
  } finally {
    if (!parked) state.flights = state.flights.filter((other) => other !== flight);
  }
}

function interrupted(run: Run, name: string, error: unknown): Landing {
  if (error instanceof Stopped) return 'again';
  if (error instanceof Removed) run.setStep(name, 'removed');
  else if (error instanceof Abandoned) run.warn(...error.findings);
  else if (!(error instanceof Skipped)) throw error;
  return 'dropped';
}

async function standDown(run: Run, node: NodeRef): Promise<void> {
  const patience = { summary: `uncordon ${node.name}`, node: node.name, kind: 'committed', onSkip: 'never' } as const;
  await catching(
    Removed,
    waitFor(run, patience, (act, call) => act.standDown(call, node)),
  );
}
