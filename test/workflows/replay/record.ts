// Records representative runs into histories/<version>. The histories of other versions are left as they are.
import { mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import { gzipSync } from 'node:zlib';
import { historyToJSON } from '@temporalio/common/lib/proto-utils';
import { waiting } from '../../../src/api/outcome.js';
import { type FakeRun, startFakeEnvironment, until } from '../../support/fake-environment.js';
import { fleetOf, smallClusters, startFleet } from '../../support/fake-fleet.js';

const TALOS = { talos: 'v1.13.9' };
const KUBERNETES = { kubernetes: 'v1.34.3' };
const PDB = waiting({ reason: 'DisruptionBudget', message: 'db/pg allows 0 disruptions' });
const hook = [{ name: 'ceph', image: 'ceph' }];
const GUARDED = {
  healthChecks: [{ apiVersion: 'ceph.rook.io/v1', kind: 'CephCluster', expr: 'true' }],
  hooks: { beforeRun: hook, afterRun: hook, beforeNode: hook, afterNode: hook },
  silences: [{ matchers: [{ name: 'alertname', value: 'KubeletDown' }] }],
};

const testEnv = await startFakeEnvironment({ 'limit.historyCount.suggestContinueAsNew': 350 });

async function heldAt(step: string, request: object) {
  const cluster = testEnv.cluster();
  const clear = cluster.hold(step, PDB);
  const run = await testEnv.start(cluster, request);
  await until(() => cluster.reached.has(step));
  return { run, clear };
}

const STORIES: Record<string, () => Promise<FakeRun>> = {
  plain: () => testEnv.start(testEnv.cluster(), { ...TALOS, ...KUBERNETES }),
  async paused() {
    const { run, clear } = await heldAt('drain w-1', TALOS);
    await run.signal('pause');
    await run.is('paused');
    clear();
    await run.signal('resume');
    return run;
  },
  async 'blocked-and-retried'() {
    const cluster = testEnv.cluster();
    cluster.node('w-1').fault = 'rollback';
    const run = await testEnv.start(cluster, TALOS);
    await run.is('blocked');
    await run.signal('retry');
    return run;
  },
  async 'second-request'() {
    const { run, clear } = await heldAt('drain cp-1', TALOS);
    await run.request(KUBERNETES);
    clear();
    return run;
  },
  async aborted() {
    const { run } = await heldAt('drain cp-1', { ...TALOS, ...GUARDED });
    await run.signal('abort');
    return run;
  },
  'continued-as-new': () =>
    testEnv.start(testEnv.cluster({ workers: 8 }), { ...TALOS, ...GUARDED, nodes: { maxUnavailable: 2 } }),
  fleet: () => startFleet(testEnv, fleetOf([smallClusters(testEnv, 1), smallClusters(testEnv, 1)])),
};

const { version } = JSON.parse(await readFile(new URL('../../../package.json', import.meta.url), 'utf8'));
const directory = new URL(`histories/${version}/`, import.meta.url);

async function record(name: string, story: () => Promise<FakeRun>) {
  const run = await story();
  await run.end();
  const histories = await run.histories();
  return histories.map((history, index) => {
    // Stack traces name the paths of the machine that recorded them.
    const json = JSON.parse(historyToJSON(history), (key, value) => (key === 'stackTrace' ? undefined : value));
    return { file: `${name}${histories.length > 1 ? `-${index + 1}` : ''}.json.gz`, text: JSON.stringify(json) };
  });
}

try {
  const recorded = await Promise.all(Object.entries(STORIES).map(([name, story]) => record(name, story)));
  await rm(directory, { recursive: true, force: true });
  await mkdir(directory, { recursive: true });
  for (const { file, text } of recorded.flat()) await writeFile(new URL(file, directory), gzipSync(text));
  console.log(`Recorded ${recorded.flat().length} histories in test/workflows/replay/histories/${version}`);
} finally {
  await testEnv.stop();
}
