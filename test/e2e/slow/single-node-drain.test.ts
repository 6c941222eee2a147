import { expect, it } from 'vitest';
import { startEnvironment } from '../../support/environment.js';
import { nodes, workload } from '../../support/lab.js';

it('drains a cluster of one node for drain.singleNode, and spares Belay, Temporal and DNS from Talos too', {
  timeout: 300_000,
}, async () => {
  await using testEnv = await startEnvironment({ talos: 'v1.12.6', nodes: nodes(1) });
  const { lab } = testEnv;
  for (const name of ['app', 'belay', 'temporal']) {
    const [deployment] = workload({ name, replicas: 1 });
    const { metadata, spec } = deployment.spec.template;
    metadata.labels = { ...metadata.labels, 'app.kubernetes.io/name': name };
    spec.tolerations = [{ key: 'node-role.kubernetes.io/control-plane', operator: 'Exists' }];
    await lab.apply(deployment);
  }
  await lab.kubectl('wait', 'deployments', '--all', '--all-namespaces', '--for=condition=Available', '--timeout=60s');
  const pods = async () =>
    (await lab.get('pods', '--all-namespaces')).items.filter(({ metadata }) => metadata.generateName);
  const before = await pods();

  expect(await testEnv.upgrade({ talos: 'v1.12.7', drain: { singleNode: true } })).toBe('upgraded');
  const left = (await pods()).map(({ metadata }) => metadata.uid);
  expect(before.filter(({ metadata }) => !left.includes(metadata.uid))).toMatchObject([
    { metadata: { labels: { app: 'app' } } },
  ]);
  expect(await testEnv.traces()).toEqual([]);
});
