import { describe, expect, it } from 'vitest';
import { stringify } from 'yaml';
import { readRequestFiles } from '../../src/input/request-files.js';
import { scratchFile } from '../support/scratch.js';
import { CEPH, FORBIDDEN, HOOKS, KUBERNETES, PHASES, TALOS, UNHEALTHY } from './fixtures.js';
import { sharedEnvironment } from './shared-environment.js';

const testEnv = sharedEnvironment();

const resource = (kind, spec) =>
  scratchFile(stringify({ apiVersion: 'tuppr.home-operations.com/v1alpha1', kind, spec }));
const healthChecks = [{ ...CEPH, timeout: '1s' }];
const talosUpgrade = (hooks) => resource('TalosUpgrade', { talos: { version: TALOS.talos }, healthChecks, hooks });
const kubernetesUpgrade = () =>
  resource('KubernetesUpgrade', { kubernetes: { version: KUBERNETES.kubernetes }, healthChecks });

/** What a run does to a cluster whose check is false between its before hook and its after hook. */
async function stepsOf(...paths: string[]): Promise<string> {
  const cluster = testEnv.cluster();
  cluster.hold('health', () => (cluster.did(...PHASES).at(-1) === 'beforeRun set' ? UNHEALTHY : undefined));
  const run = await testEnv.start(cluster, (await readRequestFiles(paths, {})).given);
  expect((await run.end()).outcome).toBe('upgraded');
  return cluster.did(...PHASES, 'health', 'install', 'manifests').join();
}

describe("the health checks of tuppr's resources", () => {
  const both = { pre: HOOKS.beforeRun, post: HOOKS.afterRun };

  it('end when a pre hook has run', async () => {
    expect(await stepsOf(talosUpgrade(both))).toBe('health,beforeRun set,install cp-1,install w-1,afterRun unset');
  });

  it('gate Kubernetes, once the post hooks have run', async () => {
    expect(await stepsOf(talosUpgrade(both), kubernetesUpgrade())).toBe(
      'health,beforeRun set,install cp-1,install w-1,afterRun unset,health,manifests,health',
    );
  });

  it('gate every node when the pre hook has failed and was skipped', async () => {
    const cluster = testEnv.cluster();
    cluster.hold('beforeRun set', FORBIDDEN);
    const run = await testEnv.start(cluster, (await readRequestFiles([talosUpgrade(both)], {})).given);
    await run.is('blocked');
    await run.signal('skip');
    await run.end();
    expect(cluster.did('health', 'install').join()).toBe('health,install cp-1,health,install w-1,health');
  });

  it('gate every node where there is no pre hook', async () => {
    expect(await stepsOf(talosUpgrade({ ...both, pre: [] }))).toBe(
      'health,install cp-1,health,install w-1,health,afterRun unset',
    );
  });
});
