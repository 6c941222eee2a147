import { expect, it } from 'vitest';
import { TALOS, workersBehind } from './fixtures.js';
import { sharedEnvironment } from './shared-environment.js';

const testEnv = sharedEnvironment();

async function listed(state: string) {
  const ids = [];
  for await (const run of testEnv.client.workflow.list({ query: `BelayState = "${state}"` })) ids.push(run.workflowId);
  return ids;
}

it('lets a list tell a blocked run from a running one, and an aborted one from a failed one', async () => {
  const cluster = workersBehind(testEnv, 1);
  cluster.node('w-1').fault = 'rollback';
  const run = await testEnv.start(cluster, TALOS);
  await expect.poll(() => listed('blocked')).toEqual([run.handle.workflowId]);

  await run.signal('abort');
  await expect.poll(() => listed('aborted')).toEqual([run.handle.workflowId]);
});

it('upgrades all the same in a namespace that lacks the attribute', async () => {
  const { operatorService } = testEnv.client.connection;
  await operatorService.removeSearchAttributes({ namespace: 'default', searchAttributes: ['BelayState'] });

  const run = await testEnv.start(workersBehind(testEnv, 1), TALOS);
  expect(await run.end()).toMatchObject({ outcome: 'upgraded', warnings: [] });
});
