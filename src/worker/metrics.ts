import pMap from 'p-map';
import { Gauge, Registry } from 'prom-client';
import { abortable } from '../client/abortable.js';
import type { BelayClient, Progress, RunState, RunStatus } from '../client/index.js';

/** Under Prometheus' default scrape timeout of 10 seconds. */
const SCRAPE_TIMEOUT_MS = 6000;

const OPEN_STATES: RunState[] = ['planning', 'running', 'waiting', 'paused', 'blocked', 'aborting'];

/**
 * Metrics of the open runs on the client's task queue, read from Temporal at each scrape. Nothing is counted in this
 * process, so every worker reports the same, and a restart loses nothing.
 */
export async function scrapeRuns(client: BelayClient): Promise<string> {
  const registry = new Registry();
  const gauge = (name: string, help: string, ...labelNames: string[]) =>
    new Gauge({ name, help, labelNames, registers: [registry] });
  const state = gauge('belay_upgrade_state', '1 for the state that an open run is in, else 0.', 'cluster', 'state');
  const nodes = gauge('belay_upgrade_nodes', 'Nodes of an open run, by step.', 'cluster', 'step');
  const blocked = gauge('belay_upgrade_blocked_seconds', 'How long an open run has been blocked, or 0.', 'cluster');
  const success = gauge('belay_scrape_success', '1 if every open run answered during this scrape, else 0.');

  const runs = await readOpenRuns(client).catch(() => undefined);
  success.set(runs?.every(({ isDetailed }) => isDetailed) ? 1 : 0);
  for (const { progress, isDetailed } of runs ?? []) {
    const { cluster } = progress;
    if (progress.state === 'finished') continue;
    for (const each of OPEN_STATES) state.set({ cluster, state: each }, each === progress.state ? 1 : 0);
    if (!isDetailed) continue;
    for (const { step } of progress.nodes) nodes.inc({ cluster, step });
    blocked.set({ cluster }, secondsBlocked(progress));
  }
  return registry.metrics();
}

async function readOpenRuns(client: BelayClient): Promise<{ progress: Progress; isDetailed: boolean }[]> {
  const timeout = AbortSignal.timeout(SCRAPE_TIMEOUT_MS);
  const inTime = <T>(call: () => Promise<T>) => abortable(client.temporal, timeout, call);
  const detail = async (listed: RunStatus) => {
    const read = () => client.upgradeOf(listed.progress.cluster).status();
    const status = await inTime(read).catch(() => undefined);
    return { progress: (status ?? listed).progress, isDetailed: status !== undefined && !status.stale };
  };
  const runs = await inTime(() => client.list({ openOnly: true, taskQueue: client.taskQueue }));
  return pMap(runs, detail, { concurrency: 16 });
}

function secondsBlocked({ conditions }: Progress): number {
  const blocked = conditions.find(({ type, status }) => type === 'Blocked' && status === 'True');
  return blocked ? Math.max(0, (Date.now() - Date.parse(blocked.lastTransitionTime)) / 1000) : 0;
}
