import { readFileSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { parse, stringify } from 'yaml';
import { freePort, LOOPBACK } from '../../../src/worker/ports.js';
import { belay, startWorker } from '../../support/belay.js';
import { startTestLab, type TestLab } from '../../support/lab.js';
import { startProxy } from '../../support/proxy.js';
import { startReceiver } from '../../support/receiver.js';
import { scratchDirectory, scratchFile } from '../../support/scratch.js';
import { secureTemporal } from '../../support/secured-temporal.js';
import { startTemporal, type TestTemporal } from '../../support/temporal.js';

let lab: TestLab;
let temporal: TestTemporal;
beforeAll(async () => {
  const nodes = [{ name: 'cp', role: 'controlplane', hostname: 'talos.test' }] as const;
  [lab, temporal] = await Promise.all([startTestLab({ talos: 'v1.13.6', nodes: [...nodes] }), startTemporal()]);
});
afterAll(() => Promise.all([lab.close(), temporal.stop()]));

/** A proxy, and files that name the lab as only that proxy knows it. */
async function behindProxy({ inFiles = false } = {}) {
  const proxy = await startProxy({
    'talos.test': lab.node('cp').address,
    'kubernetes.test': new URL(lab.server).hostname,
    'temporal.test': LOOPBACK,
    'slack.test': LOOPBACK,
  });
  const own = inFiles && { 'proxy-url': proxy.url };
  const [talos, kubernetes] = [lab.talosconfig, lab.kubeconfig].map((path) => parse(readFileSync(path, 'utf8')));
  Object.assign(talos.contexts.lab, { endpoints: ['talos.test'] }, own);
  const server = { server: 'https://kubernetes.test:6443', 'tls-server-name': 'kubernetes' };
  Object.assign(kubernetes.clusters[0].cluster, server, own);
  return {
    proxy,
    env: { TALOSCONFIG: scratchFile(stringify(talos)), BELAY_KUBECONFIG: scratchFile(stringify(kubernetes)) },
  };
}

describe('an upgrade', { timeout: 240_000 }, () => {
  it('sends nothing on loopback to a proxy, the embedded Temporal included', async () => {
    const { url, asked } = await startProxy();
    const embedded = { XDG_STATE_HOME: scratchDirectory(), BELAY_EMBEDDED_PORT: String(await freePort()) };
    const env = { TALOSCONFIG: lab.talosconfig, http_proxy: url, https_proxy: url, ...embedded };
    expect(await belay(['upgrade', '--talos', 'v1.13.7'], { env })).toMatchObject({ code: 0 });
    expect(lab.node('cp').talos).toBe('v1.13.7');
    expect([...asked]).toEqual([]);
  });

  it('reaches Talos, Kubernetes, Temporal and Slack through a proxy', async () => {
    const { proxy, env: files } = await behindProxy();
    const slack = await startReceiver();
    await using front = await secureTemporal(temporal, { login: 'api-key', hosts: ['temporal.test'] });
    const env = {
      ...files,
      ...front.env,
      TEMPORAL_ADDRESS: `temporal.test:${front.port}`,
      HTTPS_PROXY: proxy.url,
      HTTP_PROXY: proxy.url,
    };
    await using _worker = await startWorker({
      args: ['--notify-slack', slack.url.replace(LOOPBACK, 'slack.test')],
      env,
    });

    expect(await belay(['upgrade', '--talos', 'v1.13.8'], { env })).toMatchObject({ code: 0 });
    expect(lab.node('cp').talos).toBe('v1.13.8');
    expect([...proxy.asked].sort()).toEqual(['kubernetes.test', 'slack.test', 'talos.test', 'temporal.test']);
    expect(slack.requests).not.toEqual([]);
  });
});

it.each(['without TLS', 'with unverified TLS'])('a worker reaches Temporal through a proxy %s', async (how) => {
  const { proxy } = await behindProxy();
  await using front = await secureTemporal(temporal, { login: 'api-key' });
  const reach =
    how === 'without TLS'
      ? { TEMPORAL_ADDRESS: temporal.address.replace(LOOPBACK, 'temporal.test') }
      : {
          TEMPORAL_ADDRESS: `temporal.test:${front.port}`,
          TEMPORAL_API_KEY: front.apiKey,
          TEMPORAL_TLS_DISABLE_HOST_VERIFICATION: '1',
        };
  await using worker = await startWorker({ env: { TALOSCONFIG: lab.talosconfig, https_proxy: proxy.url, ...reach } });
  expect((await fetch(`${worker.monitoring}/readyz`)).status).toBe(200);
});

it('takes the proxy-url of a talosconfig and of a kubeconfig', async () => {
  const { proxy, env } = await behindProxy({ inFiles: true });
  expect(await belay(['plan', '--talos', 'v1.13.9'], { env })).toMatchObject({ code: 0 });
  expect([...proxy.asked]).toEqual(expect.arrayContaining(['kubernetes.test', 'talos.test']));
});

it('names a proxy that turns it away, and not its password', async () => {
  const { proxy, env } = await behindProxy();
  const HTTPS_PROXY = `http://me:wrong-password@${proxy.address}`;
  const { code, output } = await belay(['plan', '--talos', 'v1.13.9'], { env: { ...env, HTTPS_PROXY } });
  expect(output).toContain(`talos.test:50000 through the proxy ${proxy.address}`);
  expect(output).not.toContain('wrong-password');
  expect(code).toBe(1);
});
