import assert from 'node:assert/strict';
import { execFileSync, fork } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { built, ROOT } from '../../test/support/build.js';
import { peakMegabytes, secondsOf } from '../setting.js';
import { startDefaultTemporal } from '../temporal.js';

export interface FleetCluster {
  name: string;
  workers: number;
  /** Whether all its workers drain at once, and those drains last until the other clusters are done. */
  held: boolean;
}

export type Fleet = Awaited<ReturnType<typeof upgradeFleet>>;

const COMPILED = 'bench/results/compiled';
const QUERY_EVERY_MS = 200;
/** When the server gives up on a query. One that fails counts as this slow. */
const UNANSWERED_SECONDS = 30;
// The held drains alone outnumber the 100 activity slots that a Temporal worker has by default.
const CLUSTERS: FleetCluster[] = Array.from({ length: 100 }, (_, index) => {
  const held = index % 5 === 0;
  return { name: `c${index}`, workers: held ? 6 : 3, held };
});

/** The real workflow on one worker, for many clusters at once. The activities are fakes that take the modelled times. */
export async function upgradeFleet() {
  await using temporal = await startDefaultTemporal();
  const args = [temporal.address, await built('workflow-bundle.js'), JSON.stringify(CLUSTERS)];
  const worker = fork(compileWorker(), args, { execArgv: [] });
  using _stop = { [Symbol.dispose]: () => void worker.kill('SIGKILL') };
  await once(worker, 'message');

  const began = Date.now();
  const open = new Set<string>();
  const upgrade = async ({ name, workers, held }: FleetCluster) => {
    const request = { talos: 'v1.13.9', kubernetes: 'v1.34.3', nodes: { maxUnavailable: held ? workers : 1 } };
    const run = await temporal.upgrade(name, request);
    open.add(name);
    assert.equal((await run.result()).outcome, 'upgraded');
    open.delete(name);
  };
  const upgradeAll = (held: boolean) => Promise.all(CLUSTERS.filter((cluster) => cluster.held === held).map(upgrade));
  const [held, others] = [upgradeAll(true), upgradeAll(false)];

  // On a clock, not one after another: a slow answer must not keep the next slow one out of the sample.
  const queries: Promise<number>[] = [];
  const asking = setInterval(() => {
    const name = [...open][queries.length % open.size];
    if (name) queries.push(secondsOf(() => temporal.progress(name)).catch(() => UNANSWERED_SECONDS));
  }, QUERY_EVERY_MS);
  using _quiet = { [Symbol.dispose]: () => clearInterval(asking) };

  await others;
  const waiting = await Promise.all([...open].map(temporal.progress));
  const heldDrains = waiting.flatMap(({ waitingOn }) => waitingOn).filter(({ reason }) => reason === 'Held').length;
  worker.send('release');
  await held;
  const seconds = (Date.now() - began) / 1000;

  const querySeconds = await Promise.all(queries);
  return { clusters: CLUSTERS.length, seconds, heldDrains, querySeconds, megabytes: peakMegabytes(worker.pid) };
}

/** A TypeScript loader would count towards the worker's memory, and `belay worker` has none. */
function compileWorker(): string {
  const options = `--ignoreConfig --noCheck --module nodenext --target es2023 --rootDir . --outDir ${COMPILED}`;
  execFileSync(join(ROOT, 'node_modules/.bin/tsc'), [...options.split(' '), 'bench/cases/fleet-worker.ts'], {
    cwd: ROOT,
  });
  return join(ROOT, COMPILED, 'bench/cases/fleet-worker.js');
}
