import { readFileSync } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parse } from 'yaml';
import { freePort } from '../../src/worker/ports.js';
import { belay, startWorker } from '../../test/support/belay.js';
import { cpuSeconds, FROM, startBenchLab } from '../setting.js';
import { INSTANT } from '../timing.js';

const SETTLE_SECONDS = 60;
const WATCH_SECONDS = 120;
/** As the Dockerfile sets them. */
const IMAGE_ENV = { MALLOC_ARENA_MAX: '1', GOGC: '50' };

export type Rest = Awaited<ReturnType<typeof restWatching>>;

/** A worker with its embedded Temporal, watching a resource that a cluster of 3 + 3 nodes already satisfies. */
export async function restWatching() {
  await using lab = await startBenchLab({ controlPlanes: 3, workers: 3, budget: 1, timing: INSTANT });
  await lab.apply(parse((await belay(['crd'])).stdout));
  await lab.established();
  const spec = { talos: { version: FROM.talos }, kubernetes: { version: FROM.kubernetes } };
  await lab.apply({
    apiVersion: 'talos-belay.dev/v1alpha1',
    kind: 'ClusterUpgrade',
    metadata: { name: 'cluster' },
    spec,
  });

  const state = await mkdtemp(join(tmpdir(), 'belay-rest-'));
  const env = { TALOSCONFIG: lab.talosconfig, BELAY_STATE_DIR: state, BELAY_EMBEDDED_PORT: String(await freePort()) };
  await using worker = await startWorker({ args: ['--embedded', '--watch'], env: { ...IMAGE_ENV, ...env } });
  await lab.kubectl('wait', '--for=condition=Ready', 'clusterupgrade/cluster', '--timeout=120s');
  await sleep(SETTLE_SECONDS * 1000);

  const children = readFileSync(`/proc/${worker.pid}/task/${worker.pid}/children`, 'utf8').trim().split(' ');
  const processes = { worker: worker.pid, temporal: Number(children.at(-1)) };
  const before = Object.values(processes).map(cpuSeconds);
  await sleep(WATCH_SECONDS * 1000);
  const costs = Object.entries(processes).map(([name, pid], index) => ({
    name,
    ...residentMegabytes(pid),
    shareOfCore: (cpuSeconds(pid) - before[index]) / WATCH_SECONDS,
  }));
  await worker.stop();
  await rm(state, { recursive: true });
  return costs;
}

/** `own` leaves out the pages of the programs' files, which the kernel can drop and read again. */
function residentMegabytes(pid: number | undefined) {
  const status = readFileSync(`/proc/${pid}/status`, 'utf8');
  const read = (key: string) => (Number(new RegExp(`${key}:\\s+(\\d+) kB`).exec(status)?.[1]) * 1024) / 1e6;
  return { megabytes: read('VmRSS'), own: read('RssAnon') };
}
