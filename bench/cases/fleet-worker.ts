// The worker of the fleet case, in a process of its own so that its memory can be measured.
import { setTimeout as sleep } from 'node:timers/promises';
import { NativeConnection, Worker } from '@temporalio/worker';
import { heartbeating } from '../../src/activities/activity.js';
import { DEFAULT_TASK_QUEUE } from '../../src/api/cluster-upgrade.js';
import { createLog } from '../../src/worker/log.js';
import { installRuntime, WORKER_OPTIONS } from '../../src/worker/worker.js';
import { fakeActivities } from '../../test/support/fake-activities.js';
import { FakeCluster } from '../../test/support/fake-cluster.js';
import { MODELLED } from '../timing.js';
import type { FleetCluster } from './fleet.js';

const [address, codePath, description = '[]'] = process.argv.slice(2);
const clusters = new Map<string, FakeCluster>();
const releases: (() => void)[] = [];
for (const { name, workers, held } of JSON.parse(description) as FleetCluster[]) {
  const cluster = new FakeCluster(name, { controlPlanes: 3, workers });
  clusters.set(name, cluster);
  if (held) for (let n = 1; n <= workers; n++) releases.push(cluster.hold(`drain w-${n}`));
}
process.once('message', () => {
  for (const release of releases) release();
});
process.once('disconnect', () => process.exit());

function taking<Args extends unknown[], T>(seconds: number, activity: (...args: Args) => Promise<T>) {
  return (...args: Args) => heartbeating(() => sleep(seconds * 1000)).then(() => activity(...args));
}

const fakes = fakeActivities(clusters);
const activities = {
  ...fakes,
  pullImages: taking(MODELLED.pull, fakes.pullImages),
  drainNode: taking(MODELLED.podStop, fakes.drainNode),
  installNode: taking(MODELLED.install, fakes.installNode),
  rebootNode: taking(MODELLED.reboot, fakes.rebootNode),
  verifyComponent: taking(MODELLED.kubelet, fakes.verifyComponent),
};

installRuntime(createLog('error'));
const worker = await Worker.create({
  ...WORKER_OPTIONS,
  workflowBundle: { codePath },
  connection: await NativeConnection.connect({ address }),
  taskQueue: DEFAULT_TASK_QUEUE,
  activities,
});
process.send?.('ready');
await worker.run();
