import { afterAll, beforeAll, expect, it } from 'vitest';
import { eventually, startTestLab, type TestLab } from '../support/lab.js';
import { stock } from './wire.js';

let lab: TestLab;
beforeAll(async () => {
  lab = await startTestLab();
});
afterAll(() => lab.close());

function job(name: string, restartPolicy: string, annotations: Record<string, string>) {
  const pod = { restartPolicy, containers: [{ name, image: 'registry.example/hook:1' }] };
  const spec = { backoffLimit: 1, template: { metadata: { annotations }, spec: pod } };
  return { apiVersion: 'batch/v1', kind: 'Job', metadata: { name }, spec };
}

it('lets the real talosctl upgrade a worker, which Kubernetes then sees from its new boot', async () => {
  await lab.talosctl('w-1', 'upgrade', `--image=${stock('v1.12.7')}`, '--timeout=45s');

  const { status, spec } = await lab.get('node', 'w-1');
  const bootId = await lab.talosctl('w-1', 'read', '/proc/sys/kernel/random/boot_id');
  expect(status.nodeInfo).toMatchObject({ osImage: 'Talos (v1.12.7)', bootID: bootId.trim() });
  expect(spec.unschedulable).toBeUndefined();
  expect(lab.node('w-1')).toMatchObject({ talos: 'v1.12.7', image: stock('v1.12.7'), installs: 1, boots: 1 });
  expect(lab.report()).toMatchObject({ maxWorkersDown: 1, violations: [] });
});

it("ends a Job's pods as their annotations say, and serves their logs through the API server", async () => {
  await lab.apply(
    job('good', 'Never', { 'belay.lab/log': 'one\ntwo', 'belay.lab/run-for': '100ms' }),
    job('bad', 'OnFailure', { 'belay.lab/exit-code': '3' }),
  );

  await eventually('both Jobs to end', async () => {
    const [good, bad] = (await lab.get('job', 'good', 'bad')).items;
    return good.status.succeeded === 1 && bad.status.failed >= 1;
  });
  expect(await lab.kubectl('logs', 'job/good', '--tail=1')).toBe('two\n');
});

it('shows a node without power as NotReady and unreachable, until it is started', async () => {
  await lab.stopNode('w-1');
  await expect.poll(() => lab.kubectl('get', 'node', 'w-1')).toContain('NotReady');
  expect((await lab.tryTalosctl('w-1', 'get', 'machinestatus')).stderr).toContain('connection refused');

  await lab.startNode('w-1');
  await expect.poll(() => lab.kubectl('get', 'node', 'w-1')).toContain(' Ready');
});
