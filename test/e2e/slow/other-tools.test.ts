import { expect, it } from 'vitest';
import { readRequestFiles } from '../../../src/input/request-files.js';
import { belay } from '../../support/belay.js';
import { startEnvironment } from '../../support/environment.js';
import { nodes } from '../../support/lab.js';
import { scratchFile } from '../../support/scratch.js';

const storage = (health: string) => ({
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { name: 'storage' },
  data: { health },
});

const ksail = (name: string) => `
apiVersion: ksail.io/v1alpha1
kind: Cluster
spec:
  cluster:
    connection: { context: admin@${name} }
    talos: { version: v1.13.9, storageHealthTimeout: 20m }
    kubernetesVersion: v1.33.5
`;

const TUPPR = `
apiVersion: tuppr.home-operations.com/v1alpha1
kind: TalosUpgrade
spec:
  talos:
    version: \${TALOS_VERSION}
  healthChecks:
    - { apiVersion: v1, kind: ConfigMap, namespace: default, name: storage, expr: "object.data.health == 'ok'" }
    - apiVersion: v1
      kind: Node
      expr: >-
        has(status.conditions[0].type) && matches(object.kind, '^[[:upper:]]') &&
        int(timestamp(object.metadata.creationTimestamp)) > 0
  maintenance:
    windows: [{ start: '0 8 29 2 SAT', duration: 1m }]
  hooks:
    pre: [{ name: set-noout, image: registry.example/toolbox:1 }]
    post: [{ name: unset-noout, image: registry.example/toolbox:1 }]
`;

it('takes the files of KSail and tuppr as those tools do', { timeout: 400_000 }, async () => {
  await using testEnv = await startEnvironment({ talos: 'v1.13.8', kubernetes: 'v1.33.4', nodes: nodes(1, 1) });
  const { lab } = testEnv;
  const plan = (input: string, ...args: string[]) => belay(['plan', '-f', '-', ...args], { env: lab.env, input });

  expect(await plan(ksail('sandbox'))).toMatchObject({ code: 2, stderr: expect.stringContaining('--cluster') });
  // The storage checks pass on a cluster that has no Longhorn.
  const planned = await plan(ksail('lab'), '-o', 'json');
  expect(planned.code).toBe(0);
  expect(planned.json().warnings.filter(({ reason }) => /^HealthCheck(Error|False)$/.test(reason))).toEqual([]);

  expect(await plan(TUPPR)).toMatchObject({ code: 2, stderr: expect.stringContaining('awaits a substitution') });
  await lab.apply(storage('ok'));
  lab.intercept({ method: 'Reboot', node: 'cp-1', before: () => lab.apply(storage('noout is set')) });
  await testEnv.start((await readRequestFiles([scratchFile(TUPPR)], { talos: 'v1.13.9' })).given);
  const { waitingOn } = await testEnv.waitingOn('OutsideWindow');
  expect(waitingOn).toMatchObject([{ message: expect.stringContaining('2048-02-29') }]);
  await testEnv.signal('run-now');

  expect(await testEnv.outcome()).toBe('upgraded');
  const { items } = await lab.get('jobs', '--field-selector=status.successful=1');
  expect(items.map(({ metadata }) => metadata.labels['talos-belay/hook']).toSorted()).toEqual([
    'set-noout',
    'unset-noout',
  ]);
});
