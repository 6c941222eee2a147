import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { openClient } from '../../../src/client/connection.js';
import { BelayClient } from '../../../src/client/index.js';
import { freePort, isListening } from '../../../src/worker/ports.js';
import { startBelay, startWorker } from '../../support/belay.js';
import { ROOT } from '../../support/build.js';
import { eventually, nodes, startTestLab, type TestLab } from '../../support/lab.js';
import { scratchDirectory, scratchFile } from '../../support/scratch.js';
import { secureTemporal } from '../../support/secured-temporal.js';
import { startTemporal, type TestTemporal } from '../../support/temporal.js';
import { services } from '../compose.js';
import { EMBEDDED, environmentOf, OUTSIDE, render } from '../helm.js';

// Holds every cell of the table in docs/security.md against a worker that is set up in that way.

let lab: TestLab;
let temporal: TestTemporal;
beforeAll(async () => {
  [lab, temporal] = await Promise.all([startTestLab({ talos: 'v1.13.7', nodes: nodes(1) }), startTemporal()]);
});
afterAll(() => Promise.all([lab.close(), temporal.stop()]));

/** Its window keeps the run open, and the lab as it is. */
const WAITING = { talos: 'v1.13.8', windows: [{ start: '0 0 29 2 *', duration: '1s' }] };

const ASKS = {
  'Ask for a newer version': { talos: 'v1.13.9' },
  'Choose images': { talos: { image: 'registry.example/foreign/os' } },
  'Run hooks': { hooks: { beforeRun: [{ name: 'greet', image: 'registry.example/greet:1' }] } },
  'Use `allow`': { talos: { version: 'v1.13.6', image: null }, hooks: null, allow: ['downgrade'] },
};

/** What a deployment's own settings leave open, for this machine. */
function here(more: Record<string, string> = {}) {
  const state = scratchDirectory();
  const paths = { BELAY_STATE_DIR: state, BELAY_SNAPSHOT_DIR: state, TMPDIR: state };
  return { TALOSCONFIG: lab.talosconfig, BELAY_CLUSTER_NAME: 'lab', ...paths, ...more };
}

async function embedded(start: (env: object) => Promise<{ stop(): unknown }>, given = {}) {
  const port = await freePort();
  const running = await start({ ...given, ...here({ BELAY_EMBEDDED_PORT: String(port) }) });
  onTestFinished(() => running.stop());
  // A server on every address would also answer on this one.
  expect(await isListening({ host: '127.0.0.2', port })).toBe(false);
  return { connection: { address: `127.0.0.1:${port}` }, taskQueue: given.BELAY_TASK_QUEUE };
}

async function outside(given: Record<string, string>, env = { TEMPORAL_ADDRESS: temporal.address }) {
  const worker = await startWorker({ env: { ...given, ...here(env) } });
  onTestFinished(() => worker.stop());
  return { connection: { address: temporal.address }, taskQueue: given.BELAY_TASK_QUEUE };
}

const embeddedWorker = (args: string[], given = {}) => embedded((env) => startWorker({ args, env }), given);

async function secured(login: 'api-key' | 'client-certificate') {
  const front = await secureTemporal(temporal, { login });
  onTestFinished(() => front.close());
  const anonymous = {
    address: front.address,
    namespace: 'default',
    tls: { serverRootCACertificate: Buffer.from(front.pem.ca) },
  };
  await expect(openClient(anonymous)).rejects.toThrow(/Temporal/);
  return { reach: 'Whoever has credentials', ...(await outside(await environmentOf(OUTSIDE), front.env)) };
}

const WAYS = {
  '`belay upgrade`, with a Temporal of its own': async () => ({
    reach: 'Every local user',
    ...(await embedded(async (env) => {
      const command = await startBelay(['upgrade', '-f', scratchFile(JSON.stringify(WAITING))], { env });
      await command.printed(/Request accepted/);
      return command;
    })),
  }),
  '`belay worker --embedded`': async () => ({ reach: 'Every local user', ...(await embeddedWorker(['--embedded'])) }),
  '`belay worker --embedded --trust-requests`': async () => ({
    reach: 'Every local user',
    ...(await embeddedWorker(['--embedded', '--trust-requests'])),
  }),
  async 'Docker Compose'() {
    const stack = await services();
    expect(stack.temporal.ports).toMatchObject([{ host_ip: '127.0.0.1' }]);
    return { reach: 'Every local user, and its containers', ...(await outside(stack.worker.environment)) };
  },
  async 'The chart, embedded'() {
    const { Deployment, Service } = await render(EMBEDDED);
    const { containers, hostNetwork } = Deployment.spec.template.spec;
    expect([Service, hostNetwork, containers.length]).toEqual([undefined, undefined, 1]);
    const started = await embeddedWorker(containers[0].args.slice(1), await environmentOf(EMBEDDED));
    return { reach: 'Whoever may enter the pod', ...started };
  },
  'The chart or a worker, with no credentials': async () => ({
    reach: 'Whoever reaches its address',
    ...(await outside(await environmentOf(OUTSIDE))),
  }),
  'The chart or a worker, with an API key': () => secured('api-key'),
  'The chart or a worker, with a client certificate': () => secured('client-certificate'),
};

const [, section] = readFileSync(join(ROOT, 'docs/security.md'), 'utf8').split(/^## /m);
const [head, , ...rows] = section.match(/^\|.*/gm).map((line) =>
  line
    .split('|')
    .slice(1, -1)
    .map((cell) => cell.trim()),
);

it('has a row for each way of deploying, and a column for each thing that can be asked', () => {
  expect([rows.map(([way]) => way), head.slice(2)]).toEqual([Object.keys(WAYS), Object.keys(ASKS)]);
});

it.each(rows)('%s: %s', { timeout: 120_000 }, async (way, ...cells) => {
  const { reach, connection, taskQueue } = await WAYS[way]();
  await using client = new BelayClient(await openClient({ ...connection, namespace: 'default' }), { taskQueue });
  async function mayAsk(request: object): Promise<string> {
    const { upgrade, requestId } = await client.request('lab', request);
    const { verdict, message } = await eventually('the verdict', async () =>
      (await upgrade.status()).progress.requests.find(({ id, verdict }) => id === requestId && verdict !== 'pending'),
    );
    if (verdict !== 'rejected') return 'Yes';
    return message.includes('takes a trusted request') ? 'No' : message;
  }

  await mayAsk(WAITING);
  const found = [reach];
  for (const request of Object.values(ASKS)) found.push(await mayAsk(request));
  await client.upgradeOf('lab').signal('abort');
  await eventually(
    'the lock to be free',
    async () => !(await lab.kubectl('get', 'leases', '-n', 'kube-system')).includes('belay'),
  );
  expect(found).toEqual(cells);
});
