// Has a built checkout of 0.1.0 begin a run in each situation, and keeps Temporal's database and the clusters' state.
// Temporal writes the host's name into its database, so the script runs under another:
//
//   unshare --map-root-user --uts sh -c 'hostname belay-test && npx tsx test/workflows/migration/record.ts CHECKOUT'
import { mkdir, mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { hostname, tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { gzipSync } from 'node:zlib';
import { Client, Connection } from '@temporalio/client';
import { msToTs } from '@temporalio/common';
import { NativeConnection, Worker } from '@temporalio/worker';
import pMap from 'p-map';
import { CLUSTERS, DATABASE, jobOf, type RecordedCluster } from './recording.js';
import { BRIEF, FULL_HISTORY, REQUEST, type Release, SITUATIONS } from './situations.js';

const IDENTITY = 'belay-test';
const QUEUE = 'cluster-upgrade';
/** Keeps the recording from ageing: no ended run is forgotten, and no fleet's soak ends. */
const DECADES_MS = 50 * 365 * 24 * 3_600_000;

const checkout = resolve(process.argv[2] ?? '');
if (hostname() !== IDENTITY) throw new Error('Run this as the first lines of the script say.');
// A stack trace would bring this machine's paths into the database.
Error.stackTraceLimit = 0;

const { fakeActivities } = await import(join(checkout, 'test/support/fake-activities.ts'));
const { FakeCluster } = await import(join(checkout, 'test/support/fake-cluster.ts'));
const { FakeRun, until } = await import(join(checkout, 'test/support/fake-site.ts'));
const { startTemporalServer } = await import(join(checkout, 'src/worker/temporal-server.ts'));
const { freePort } = await import(join(checkout, 'src/worker/ports.ts'));

const directory = await mkdtemp(join(tmpdir(), 'belay-recording-'));
// The database holds its own path.
process.chdir(directory);
const database = 'temporal.db';
const dynamicConfig = { 'limit.historyCount.suggestContinueAsNew': FULL_HISTORY };
const pragmas = ['journal_mode=memory', 'synchronous=off'];
const server = await startTemporalServer({ port: await freePort(), database, ui: false, dynamicConfig, pragmas });
const client = new Client({ connection: await Connection.connect({ address: server.address }), identity: IDENTITY });
const config = { workflowExecutionRetentionTtl: msToTs(DECADES_MS) };
await client.workflowService.updateNamespace({ namespace: 'default', config });

const clusters = new Map<string, RecordedCluster>();
const fakes = fakeActivities(clusters);
const activities = {
  ...fakes,
  async runHook(call, input) {
    const { jobs } = clusters.get(call.cluster);
    jobs[jobOf(call, input)] ??= 'running';
    const outcome = await fakes.runHook(call, input);
    if (outcome.kind === 'done') jobs[jobOf(call, input)] = 'complete';
    return outcome;
  },
  async readFleet(input) {
    const fleet = await fakes.readFleet(input);
    return { ...fleet, waves: fleet.waves.map((wave) => ({ ...wave, soak: wave.soak && DECADES_MS })) };
  },
};

const connection = await NativeConnection.connect({ address: server.address });
const workflowBundle = { codePath: join(checkout, 'dist/workflow-bundle.js') };

async function startWorker(options: object) {
  const usual = { connection, identity: IDENTITY, taskQueue: QUEUE, maxHeartbeatThrottleInterval: 1000 };
  const worker = await Worker.create({ ...usual, ...options });
  const running = worker.run();
  return () => {
    worker.shutdown();
    return running;
  };
}
const stopWorkflows = await startWorker({ workflowBundle });
const stopActivities = await startWorker({ activities });
const stopAnother = await startWorker({ workflowBundle, activities, taskQueue: 'another' });

async function start(type: string, name: string, input: object, options: object = {}) {
  const usual = { workflowId: `${type}-${name}`, taskQueue: QUEUE, args: [input], staticSummary: `Upgrade ${name}` };
  return new FakeRun(client, await client.workflow.start(type, { ...usual, ...options }));
}

const offline: (() => Promise<unknown>)[] = [];
const release: Release = {
  cluster(name, size) {
    clusters.set(name, Object.assign(new FakeCluster(name, size), { jobs: {} }));
    return clusters.get(name);
  },
  start: (name, request, taskQueue = QUEUE) => start('cluster-upgrade', name, request, { taskQueue }),
  startFleet: (name, waves) =>
    start('fleet-upgrade', name, { name, request: REQUEST, waves }, { memo: { fingerprint: name } }),
  runOf: (name) => new FakeRun(client, client.workflow.getHandle(`cluster-upgrade-${name}`)),
  until: (holds) => until(holds, 100),
  offline: (act) => offline.push(act),
};

const arrange = (name: string) => SITUATIONS[name](release, name).then(() => console.log(name));
const begin = (names: string[]) => pMap(names, arrange, { concurrency: 5 });
await begin(Object.keys(SITUATIONS).filter((name) => !BRIEF.includes(name)));
await stopAnother();
await begin(BRIEF);
await stopWorkflows();
await Promise.all(offline.map((act) => act()));
await stopActivities();
await connection.close();
await server.stop();

const states = [...clusters.values()].map(({ name, nodes, effects, notifications, lock, proxy, jobs }) =>
  JSON.stringify({ name, nodes, effects, notifications, lock, proxy, jobs }),
);
await mkdir(new URL('.', DATABASE), { recursive: true });
await writeFile(CLUSTERS, gzipSync(`[${states.join(',\n')}]\n`));
await writeFile(DATABASE, gzipSync(await readFile(database), { level: 9 }));
await rm(directory, { recursive: true });
console.log(`Recorded ${Object.keys(SITUATIONS).length} situations.`);
