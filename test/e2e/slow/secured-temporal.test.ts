import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { belay, startWorker, temporalCli } from '../../support/belay.js';
import { nodes, startTestLab, type TestLab } from '../../support/lab.js';
import { scratchFile } from '../../support/scratch.js';
import { type SecuredTemporal, secureTemporal } from '../../support/secured-temporal.js';
import { startTemporal, type TestTemporal } from '../../support/temporal.js';

let lab: TestLab;
let temporal: TestTemporal;
beforeAll(async () => {
  [lab, temporal] = await Promise.all([startTestLab({ talos: 'v1.13.6', nodes: nodes(1) }), startTemporal()]);
});
afterAll(() => Promise.all([lab.close(), temporal.stop()]));

async function expectUpgrade(talos: string, variables: Record<string, string>) {
  const env = { TALOSCONFIG: lab.talosconfig, ...variables };
  await using _worker = await startWorker({ env });
  const { output } = await belay(['upgrade', '--talos', talos, '-o', 'json'], { env });
  expect(output).toMatch(/"outcome": ?"upgraded"/);
  expect(lab.node('cp-1').talos).toBe(talos);
}

describe('a worker and the command line upgrade a cluster', { timeout: 240_000 }, () => {
  it('over mutual TLS', async () => {
    await using front = await secureTemporal(temporal, { login: 'client-certificate' });
    await expectUpgrade('v1.13.7', front.env);
  });

  it('with an API key that ends in a newline', async () => {
    await using front = await secureTemporal(temporal, { login: 'api-key' });
    await expectUpgrade('v1.13.8', { ...front.env, TEMPORAL_API_KEY: `${front.apiKey}\n` });
  });

  it('through a server whose certificate they are told not to verify', async () => {
    await using front = await secureTemporal(temporal, { login: 'client-certificate', hosts: ['other.test'] });
    const unverified = { TEMPORAL_TLS_SERVER_CA_CERT_PATH: '', TEMPORAL_TLS_DISABLE_HOST_VERIFICATION: 'true' };
    await expectUpgrade('v1.13.9', { ...front.env, ...unverified });
  });
});

describe('belay gets in where the temporal CLI does', () => {
  type Settings = (front: SecuredTemporal) => Record<string, string>;
  const login: Settings = ({ files }) => ({ TEMPORAL_TLS_CERT: files.crt, TEMPORAL_TLS_KEY: files.key });
  const NAMED = { TEMPORAL_TLS_SERVER_NAME: 'other.test' };
  const profile = (text: string) => ({ TEMPORAL_CONFIG_FILE: scratchFile(text, 'temporal.toml') });

  it.for<[string, boolean, Settings]>([
    ['the short names of paths', true, (front) => ({ ...login(front), ...NAMED, TEMPORAL_TLS_CA: front.files.ca })],
    [
      'the short names of data',
      true,
      ({ pem }) => ({
        ...NAMED,
        TEMPORAL_TLS_CA_DATA: pem.ca,
        TEMPORAL_TLS_CERT_DATA: pem.crt,
        TEMPORAL_TLS_KEY_DATA: pem.key,
      }),
    ],
    ['an empty file of profiles', true, (front) => ({ ...front.env, ...NAMED, ...profile('') })],
    ['TEMPORAL_TLS in capitals', true, (front) => ({ ...front.env, ...NAMED, TEMPORAL_TLS: 'TRUE' })],
    ['no verification', true, (front) => ({ ...login(front), TEMPORAL_TLS_DISABLE_HOST_VERIFICATION: 'True' })],
    [
      'no verification, by a profile',
      true,
      (front) => ({ ...login(front), ...profile('[profile.default.tls]\ndisable_host_verification = true') }),
    ],
    [
      'a certificate for another name',
      false,
      (front) => ({ ...front.env, TEMPORAL_TLS_DISABLE_HOST_VERIFICATION: '0' }),
    ],
    ['an unknown authority', false, (front) => ({ ...login(front), ...NAMED })],
    ['no client certificate', false, ({ files }) => ({ ...NAMED, TEMPORAL_TLS_CA: files.ca })],
  ])('with %s: %s', async ([, getsIn, settings]) => {
    await using front = await secureTemporal(temporal, { login: 'client-certificate', hosts: ['other.test'] });
    const env = { TEMPORAL_ADDRESS: front.address, ...settings(front) };
    const results = await Promise.all([
      temporalCli(['workflow', 'count', '--command-timeout=20s'], { env }),
      belay(['status', '--all'], { env }),
    ]);
    expect(results.map(({ code, stderr }) => (getsIn ? code && stderr : Number(code === 0)))).toEqual([0, 0]);
  });
});

it.for<[string, (front: SecuredTemporal) => Record<string, string>]>([
  ['not accepted', () => ({ TEMPORAL_API_KEY: 'hunter2' })],
  ['The API key has a character', () => ({ TEMPORAL_API_KEY: 'hunter2\nhunter2' })],
  ['The header x-my-own-token has a character', () => ({ TEMPORAL_GRPC_META_X_MY_OWN_TOKEN: 'hunter2é' })],
  ['The file of the client key', ({ files }) => ({ TEMPORAL_TLS_CERT: files.crt, TEMPORAL_TLS_KEY: 'hunter2' })],
  ['The client key is not PEM', ({ files }) => ({ TEMPORAL_TLS_CERT: files.crt, TEMPORAL_TLS_KEY_DATA: 'hunter2' })],
  ['needs its key', ({ files }) => ({ TEMPORAL_TLS_CERT: files.crt })],
  ['TEMPORAL_TLS must be true or false', () => ({ TEMPORAL_TLS: 'yes' })],
  ['"localhost:99999" is not HOST:PORT', () => ({ TEMPORAL_ADDRESS: 'me:hunter2@localhost:99999' })],
])('says "%s", and quotes no credential', async ([cause, settings]) => {
  await using front = await secureTemporal(temporal, { login: 'api-key' });
  const { code, output } = await belay(['status', '--all'], { env: { ...front.env, ...settings(front) } });
  expect(output).toContain(cause);
  expect(output).not.toContain('hunter2');
  expect(code).not.toBe(0);
});
