import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import { messageOf } from '../api/finding.js';
import type { BelayClient } from '../client/index.js';
import { KIND } from '../domain/resource.js';
import { loadIdentity, loadTalosconfig } from '../input/talosconfig.js';
import type { Cluster, Clusters } from '../operations/clusters.js';
import type { ActivitySettings } from '../operations/settings.js';
import type { Decision } from './decide.js';
import type { WatchedCluster } from './view.js';
import { type WatchedSite, watchedSiteOf } from './watched-site.js';
import { Watcher } from './watcher.js';
import type { Place } from './ways-out.js';

/** Looking at what the watches have heard is most of what a worker at rest costs. */
const TICK_MS = { ready: 2_000, otherwise: 500 };
const RETRY_MS = 3_000;
const CONTEXTS_MS = 30_000;

export interface WatchOptions {
  client: BelayClient;
  clusters: Clusters;
  settings: ActivitySettings;
  deployment: Place['deployment'];
  log: Logger;
}

export interface Watching extends Disposable {
  views(): WatchedCluster[];
}

/** Follows the resource in every cluster that the worker serves. Nothing that goes wrong here stops the worker. */
export function startWatching(options: WatchOptions): Watching {
  const followed = new Map<string, { watcher: Watcher; end: AbortController }>();
  const stop = new AbortController();

  void repeat(stop.signal, options.log, { trouble: 'Cannot tell what to watch' }, async () => {
    const names = await servedClusters(options.settings);
    for (const [name, { end }] of followed) {
      if (names.includes(name)) continue;
      end.abort();
      followed.delete(name);
    }
    for (const name of names.filter((name) => !followed.has(name))) {
      const end = new AbortController();
      followed.set(name, { watcher: follow(name, options, AbortSignal.any([stop.signal, end.signal])), end });
    }
    return CONTEXTS_MS;
  });

  return {
    views: () => [...followed.values()].flatMap(({ watcher }) => watcher.view ?? []),
    [Symbol.dispose]: () => stop.abort(),
  };
}

function follow(cluster: string, options: WatchOptions, signal: AbortSignal): Watcher {
  const { client, clusters, settings, deployment } = options;
  const log = options.log.child({ cluster });
  const onAction = ({ action, ledger: { generation } }: Decision) =>
    log.info({ generation }, action === 'start' ? 'Started a run for the resource' : 'Sent the spec to the run');
  const watcher = new Watcher(client, { deployment, onAction });
  log.info(`Watching for a ${KIND}`);

  const words = { trouble: 'Cannot follow the resource. Still trying', mended: 'Following the resource again' };
  let site: { of: Cluster; watched: WatchedSite } | undefined;
  void repeat(signal, log, words, async () => {
    // A cluster gets new clients when its credentials are replaced, and so new watches.
    const opened = await clusters.open(cluster);
    if (site?.of !== opened) site = { of: opened, watched: watchedSiteOf(opened, settings, log) };
    await watcher.tick(site.watched);
    return watcher.view?.ready ? TICK_MS.ready : TICK_MS.otherwise;
  });
  return watcher;
}

/** `step` returns how long to pause after it. Each error is logged when it begins. */
async function repeat(
  signal: AbortSignal,
  log: Logger,
  { trouble, mended }: { trouble: string; mended?: string },
  step: () => Promise<number>,
): Promise<void> {
  for (let last: string | undefined; !signal.aborted; ) {
    const { pauseMs, error } = await step().then(
      (pauseMs) => ({ pauseMs, error: undefined }),
      (cause: unknown) => ({ pauseMs: RETRY_MS, error: messageOf(cause) }),
    );
    if (error && error !== last && !signal.aborted) log.warn({ error }, trouble);
    if (last && !error && mended) log.info(mended);
    last = error;
    await sleep(pauseMs, undefined, { signal }).catch(() => {});
  }
}

/** Two contexts for one cluster would each start a run of their own, so only one counts: the current, or the first. */
export async function servedClusters({ talosconfig, clusterName }: ActivitySettings): Promise<string[]> {
  if (clusterName !== undefined) return [clusterName];
  const { contexts, current } = await loadTalosconfig(talosconfig);
  const names = contexts.toSorted((a, b) => Number(b === current) - Number(a === current));
  const identities = await Promise.all(names.map(async (name) => (await loadIdentity(talosconfig, name)) ?? name));
  return names.filter((_, index) => identities.indexOf(identities[index] ?? '') === index);
}
