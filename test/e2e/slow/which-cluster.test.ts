import { mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { openClient } from '../../../src/client/connection.js';
import { BelayClient } from '../../../src/client/index.js';
import { freePort } from '../../../src/worker/ports.js';
import { startTemporalServer } from '../../../src/worker/temporal-server.js';
import { belay, startBelay, startWorker } from '../../support/belay.js';
import { nodes, startTestLab, type TestLab } from '../../support/lab.js';
import { scratchDirectory, scratchFile } from '../../support/scratch.js';

let prod: TestLab;
let staging: TestLab;
beforeAll(async () => {
  const scenario = { talos: 'v1.13.7', nodes: nodes(1) };
  [prod, staging] = await Promise.all([startTestLab(scenario), startTestLab(scenario)]);
});
afterAll(() => Promise.all([prod.close(), staging.close()]));

const HOOKED = { hooks: { beforeRun: [{ name: 'greet', image: 'registry.example/greet:1' }] } };
const installs = () => [prod, staging].map((lab) => lab.node('cp-1').installs);

async function laptop(TALOSCONFIG: string, XDG_STATE_HOME = scratchDirectory()) {
  return { TALOSCONFIG, XDG_STATE_HOME, BELAY_EMBEDDED_PORT: String(await freePort()) };
}

// Both talosconfigs call their context `lab`.
describe('with the worker of another cluster listening', () => {
  let env: Record<string, string>;
  beforeAll(async () => {
    env = await laptop(prod.talosconfig, prod.dir);
    const worker = await startWorker({ args: ['--embedded'], env });
    return () => worker.stop();
  });

  const ANOTHER = { code: 2, output: expect.stringContaining('knows another cluster as lab') };

  it('refuses a request, whether a flag or a variable names the talosconfig', async () => {
    const command = ['upgrade', '--talos=v1.13.8'];
    expect(await belay([...command, '--talosconfig', staging.talosconfig], { env })).toMatchObject(ANOTHER);
    expect(await belay(command, { env: { ...env, TALOSCONFIG: staging.talosconfig } })).toMatchObject(ANOTHER);
    expect(installs()).toEqual([0, 0]);
  });

  it("refuses a request that the other cluster's open run already has", async () => {
    const windows = [{ start: '0 0 29 2 *', duration: '1m' }];
    const command = ['upgrade', '--detach', '-f', scratchFile(JSON.stringify({ talos: 'v1.13.8', windows }))];
    expect((await belay(command, { env })).code).toBe(0);
    expect(await belay([...command, '--talosconfig', staging.talosconfig], { env })).toMatchObject(ANOTHER);
    await belay(['abort', 'lab'], { env });
    await belay(['status', 'lab', '--watch'], { env });
  });

  it('refuses a fleet', async () => {
    const fleet = scratchFile(
      JSON.stringify({ name: 'all', request: { talos: 'v1.13.8' }, waves: [{ clusters: ['lab'] }] }),
    );
    const command = ['fleet', 'upgrade', '-f', fleet, '--talosconfig', staging.talosconfig];
    expect(await belay(command, { env })).toMatchObject(ANOTHER);
    expect(installs()).toEqual([0, 0]);
  });

  it.each(['--snapshot-dir=/backups', '--kubeconfig=/kubeconfig'])('refuses %s, which cannot apply', async (flag) => {
    const refused = await belay(['upgrade', '--talos=v1.13.8', flag], { env });
    expect(refused).toMatchObject({ code: 2, stderr: expect.stringContaining(`${flag.split('=')[0]} cannot apply`) });
    expect(installs()).toEqual([0, 0]);
  });
});

it("serves only the command's own cluster and request, and leaves another's open run as it is", async () => {
  const contextOf = (lab: TestLab) => parse(readFileSync(lab.talosconfig, 'utf8')).contexts.lab;
  const env = await laptop(
    scratchFile(JSON.stringify({ contexts: { prod: contextOf(prod), staging: contextOf(staging) } })),
  );
  const stateDir = join(env.XDG_STATE_HOME, 'belay');
  mkdirSync(stateDir);
  {
    const database = join(stateDir, 'temporal.db');
    await using server = await startTemporalServer({ port: await freePort(), database, ui: false });
    await using client = new BelayClient(await openClient({ address: server.address, namespace: 'default' }));
    await client.request('prod', { talos: 'v1.13.9' });
  }

  const gate = { apiVersion: 'v1', kind: 'ConfigMap', namespace: 'default', name: 'go', expr: 'true' };
  const upgrade = (cluster: string, request: object) =>
    startBelay(['upgrade', '--cluster', cluster, '-f', scratchFile(JSON.stringify(request))], { env });
  const own = await upgrade('staging', { talos: 'v1.13.8', healthChecks: [gate], ...HOOKED });
  await own.printed(/Request accepted/);

  const other = await (await upgrade('prod', { talos: 'v1.13.9' })).exited;
  expect(other).toMatchObject({ code: 2, stderr: expect.stringContaining('serves only cluster-upgrade-staging') });
  const hooks = { beforeRun: [{ name: 'greet', image: 'registry.example/foreign:1' }] };
  const second = await (await upgrade('staging', { hooks })).exited;
  expect(second).toMatchObject({ code: 2, stderr: expect.stringContaining('trusts only the request of that command') });

  await staging.kubectl('create', 'configmap', 'go');
  expect(await own.exited).toMatchObject({ code: 0, stderr: expect.stringContaining('prod is unfinished') });
  expect((await staging.get('jobs')).items).toMatchObject([{ status: { succeeded: 1 } }]);
  expect([installs(), await prod.cordoned()]).toEqual([[0, 1], []]);

  expect((await (await upgrade('prod', { talos: 'v1.13.9' })).exited).code).toBe(0);
  expect(installs()).toEqual([1, 1]);
}, 240_000);
