import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { startAlertmanager } from '../../support/alertmanager.js';
import { startEnvironment } from '../../support/environment.js';
import { nodes } from '../../support/lab.js';
import { startReceiver } from '../../support/receiver.js';
import { scratchDirectory } from '../../support/scratch.js';

const hook = (name: string) => [{ name, image: 'registry.example/toolbox:1' }];
const storage = (health: string) => ({
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { name: 'storage' },
  data: { health },
});

const REQUEST = {
  talos: 'v1.13.9',
  windows: [{ start: '0 0 29 2 *', duration: '1m' }],
  healthChecks: [
    {
      apiVersion: 'v1',
      kind: 'ConfigMap',
      namespace: 'default',
      name: 'storage',
      expr: "object.data.health == 'ok'",
      timeout: '2s',
    },
  ],
  hooks: {
    beforeRun: hook('set-noout'),
    afterRun: hook('unset-noout'),
    beforeNode: hook('fence'),
    afterNode: hook('unfence'),
  },
  silences: [{ matchers: [{ name: 'alertname', value: 'KubeNodeNotReady' }] }],
};

it('keeps every safeguard in force through a run in which a node fails', {
  timeout: 400_000,
}, async () => {
  await using alertmanager = await startAlertmanager();
  const [webhook, snapshots] = [await startReceiver(), scratchDirectory()];
  const env = {
    BELAY_ALERTMANAGER_URL: alertmanager.url,
    BELAY_NOTIFY_WEBHOOK: webhook.url,
    BELAY_SNAPSHOT_DIR: snapshots,
  };
  const doomed = { name: 'z', role: 'worker', fault: 'rollback' } as const;
  await using testEnv = await startEnvironment({ talos: 'v1.13.8', nodes: [...nodes(1, 2), doomed] }, { env });
  await testEnv.lab.apply(storage('ok'));
  await testEnv.lab.kubectl('annotate', 'node', 'w-2', 'talos-belay/hold=true');
  testEnv.lab.intercept({ method: 'Reboot', node: 'w-1', before: () => testEnv.lab.apply(storage('rebuilding')) });

  await testEnv.start(REQUEST);
  await testEnv.waitingOn('OutsideWindow');
  expect(await testEnv.traces()).toEqual(['lock']);
  await testEnv.signal('run-now');

  expect(await testEnv.blocked()).toMatchObject({ reason: 'HealthCheckFalse' });
  expect(testEnv.tally()).toEqual({ 'cp-1': [1, 1], 'w-1': [1, 1], 'w-2': [0, 0], z: [0, 0] });
  expect(await alertmanager.get('silences')).toMatchObject([{ createdBy: 'belay', status: { state: 'active' } }]);
  const metrics = await (await fetch(`${testEnv.workers[0]?.monitoring}/metrics`)).text();
  expect(metrics).toMatch(/belay_upgrade_state\{cluster="lab",state="blocked"} 1/);
  expect(metrics).toMatch(/belay_step_duration_count\{.*step="rebooting"/);

  await testEnv.lab.apply(storage('ok'));
  await testEnv.waitingOn('RolledBack');
  await testEnv.signal('abort');
  expect(await testEnv.outcome()).toBe('aborted');

  const jobs = (await testEnv.lab.get('jobs', '--field-selector=status.successful=1')).items;
  const ran = jobs.map(({ metadata }) => metadata.labels['talos-belay/hook']).toSorted();
  expect(ran).toEqual(['fence', 'fence', 'fence', 'set-noout', 'unfence', 'unfence', 'unfence', 'unset-noout']);
  expect(webhook.requests.map(({ body }) => body.event)).toEqual([
    'started',
    'blocked',
    'resumed',
    'blocked',
    'finished',
  ]);
  expect(await readdir(join(snapshots, 'lab'))).toHaveLength(1);
  expect(await testEnv.traces()).toEqual(['claim z']);
});
