import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { stringify } from 'yaml';
import { healthJudge } from '../../../src/domain/health.js';
import { type RequestFlags, readRequestFiles } from '../../../src/input/request-files.js';
import { scratchDirectory, scratchFile } from '../../support/scratch.js';

const PINNED = { talos: { version: 'v1.13.9' }, kubernetes: { version: 'v1.34.3' } };
const PINS = { talosVersion: 'v1.13.9', kubernetesVersion: 'v1.34.3' };
const SCHEMATIC = 'ab'.repeat(32);

afterEach(() => vi.unstubAllEnvs());

/** Writes the files into one directory, and reads those that are `named`: by default, the first. */
async function read(files: Record<string, unknown>, flags: RequestFlags = {}, named = Object.keys(files).slice(0, 1)) {
  const directory = scratchDirectory();
  for (const [name, content] of Object.entries(files)) {
    writeFileSync(join(directory, name), typeof content === 'string' ? content : stringify(content));
  }
  const talosconfig = scratchFile('context: prod\ncontexts: {prod: {}, home: {}}');
  const paths = named.map((name) => join(directory, name));
  const { given, warnings } = await readRequestFiles(paths, { talosconfig, ...flags });
  return { given, warnedOf: warnings.map(({ message }) => message.split(': ')[1]) };
}

const ksail = (cluster, name?: string) => ({
  'ksail.yaml': { apiVersion: 'ksail.io/v1alpha1', kind: 'Cluster', metadata: { name }, spec: { cluster } },
});
const talconfig = (keys) => ({
  'talconfig.yaml': { clusterName: 'home', endpoint: 'https://192.0.2.1:6443', nodes: [{ hostname: 'a' }], ...keys },
});
const topf = (keys) => ({
  'topf.yaml': { clusterName: 'home', clusterEndpoint: 'https://192.0.2.1:6443', ...PINS, ...keys },
});

describe('a KSail cluster file', () => {
  it('gives its pins and its schematic', async () => {
    const files = ksail({ kubernetesVersion: '1.34.3', talos: { version: 'v1.13.9', schematicId: SCHEMATIC } });
    expect(await read(files)).toEqual({
      given: { talos: { version: 'v1.13.9', schematic: SCHEMATIC }, kubernetes: { version: '1.34.3' } },
      warnedOf: [],
    });
  });

  it('may have its keys in any letter case', async () => {
    const { given } = await read(ksail({ kubernetesversion: 'v1.34.3', Talos: { Version: 'v1.13.9' } }));
    expect(given).toEqual(PINNED);
  });

  it('has what Belay passes over named', async () => {
    expect(await read(ksail({ kubernetesVersion: 'v1.34.3', talos: { iso: 125127, config: './own' } }))).toEqual({
      given: { kubernetes: { version: 'v1.34.3' } },
      warnedOf: ['spec.cluster.talos.config', 'spec.cluster.talos.version', 'spec.cluster.talos.iso'],
    });
  });

  it.each([
    ['admin@home', 'prod'],
    ['admin@${SITE}', 'prod'],
    ['admin@${UNSET_SITE:-home}', 'prod'],
    ['oidc@elsewhere', 'home'],
    [undefined, 'home'],
    ['home', undefined],
  ])('names its cluster by the context %s, or else by the name %s', async (context, name) => {
    vi.stubEnv('SITE', 'home');
    expect((await read(ksail({ connection: { context } }, name))).given).toEqual({ cluster: 'home' });
  });

  it('gives its drain timeout, and takes a timeout of zero for none', async () => {
    const timeouts = async (talos) => (await read(ksail({ talos }))).given;
    expect(await timeouts({ drainTimeout: '45m' })).toEqual({ drain: { timeout: '45m' } });
    expect(await timeouts({ drainTimeout: '0s', storageHealthTimeout: 0 })).toEqual({});
  });

  it.each([
    ['PersistentVolume', { phase: 'Released' }, { phase: 'Failed' }],
    ['PersistentVolumeClaim', { phase: 'Pending' }, { phase: 'Lost' }],
    ['VolumeAttachment', { attached: true, attachError: {} }, { attached: false, attachError: {} }],
    ['VolumeAttachment', { attached: false }, { attached: true, detachError: {} }],
    ['Volume', { robustness: 'unknown' }, { robustness: 'degraded' }],
  ])('with a storageHealthTimeout, passes a %s with %j and waits for one with %j', async (kind, sound, unsound) => {
    const { given } = await read(ksail({ talos: { storageHealthTimeout: '25m' } }));
    const check = given.healthChecks.find((each) => each.kind === kind);

    expect(check.timeout).toBe('25m');
    expect([{}, sound, unsound].map((status) => healthJudge(check.expr)({ status }).kind).join()).toBe(
      'true,true,false',
    );
  });

  it.each([
    [{ distribution: 'K3s', kubernetesVersion: 'v1.34.3' }, 'Belay upgrades Talos clusters, not "K3s".'],
    [{ distribution: 'Talos', provider: 'Omni' }, 'Omni upgrades the clusters that it manages itself.'],
    [{ talos: { storageHealthTimeout: 10 } }, 'spec.cluster.talos.storageHealthTimeout: Expected a duration'],
  ])('is refused for %j', async (cluster, message) => {
    await expect(read(ksail(cluster))).rejects.toThrow(message);
  });
});

describe("talhelper's files", () => {
  const variables = talconfig({ talosVersion: '${OS}', kubernetesVersion: 'v$KUBE' });
  const talenv = { OS: 'v1.13.9', KUBE: '1.34.3' };

  it.each([
    ['in the talconfig', { ...talconfig(PINS), 'talenv.yaml': '[' }],
    ['in the talenv beside it', { ...variables, 'talenv.yaml': talenv }],
    ['in the later of two', { ...variables, 'talenv.yaml': { ...talenv, OS: 'v1.12.0' }, 'talenv.yml': talenv }],
    ['in the environment', { ...variables, 'talenv.yaml': { OS: 'v1.13.9' } }],
    ['as a default', talconfig({ talosVersion: '${UNSET_OS:=v1.13.9}', kubernetesVersion: 'v${KUBE:-1.30.0}' })],
  ])('give pins that are %s', async (_, files) => {
    vi.stubEnv('OS', 'v1.11.0');
    vi.stubEnv('KUBE', '1.34.3');
    expect(await read(files)).toEqual({ given: { cluster: 'home', ...PINNED }, warnedOf: [] });
  });

  it('take from a talenv only the variables that the talconfig uses', async () => {
    const files = {
      ...talconfig({ ...PINS, talosVersion: '$OS' }),
      env: { OS: 'v1.13.9', kubernetesVersion: '1.30.0' },
    };
    expect((await read(files, {}, Object.keys(files))).given).toEqual({ cluster: 'home', ...PINNED });
  });

  it.each([
    [{ 'talenv.yaml': { ...PINS, clusterName: 'other', dryRun: true } }],
    [{ 'decrypted.yaml': { TALOS_VERSION: 'v1.13.9', K8S_VERSION: 'v1.34.3', DOMAIN: 'example.org' } }],
  ])('give the pins of a talenv alone: %j', async (files) => {
    expect(await read(files)).toEqual({ given: PINNED, warnedOf: [] });
  });

  it('leave alone a version that is not pinned, and the schematics', async () => {
    const nodes = [{ hostname: 'a' }, { hostname: 'b', schematic: { customization: {} } }];
    expect(await read(talconfig({ clusterName: undefined, kubernetesVersion: 'v1.34.3', nodes }))).toEqual({
      given: { kubernetes: PINNED.kubernetes },
      warnedOf: ['talosVersion', 'nodes[1].schematic'],
    });
  });

  it.each([
    [talconfig({ talosVersion: '${UNSET_OS}' }), 'talosVersion: "${UNSET_OS}" awaits a substitution'],
    [{ ...variables, 'talenv.sops.yaml': { ...talenv, OS: 'ENC[AES256_GCM,data:x]' } }, 'encrypted with SOPS'],
    [{ ...variables, 'talenv.yaml': 'OS=v1.13.9' }, 'talenv.yaml:1: Expected lines of the form NAME: value.'],
    [{ 'talenv.yaml': 'TOKEN: *hunter2' }, /talenv.yaml:1: Not valid YAML or JSON: bad alias.$/],
    [{ 'talenv.yaml': { ...PINS, TALOS_VERSION: 'v1.12.6' } }, 'TALOS_VERSION: This differs from talosVersion.'],
    [{ 'request.yaml': { ...PINS, dry_run: true } }, 'dry_run: Unknown key. Did you mean dryRun?'],
    [{ 'request.yaml': { ...PINS, clusterName: 'home', nodes: { selector: 'a' } } }, 'clusterName: Unknown key.'],
  ])('are refused with the cause (%#)', async (files, message) => {
    await expect(read(files)).rejects.toThrow(message);
  });
});

describe("topf's file", () => {
  it('gives its pins and its schematic', async () => {
    const nodes = [{ host: 'a', talosVersion: '1.13.9', schematicId: SCHEMATIC }];
    expect(await read(topf({ schematicId: SCHEMATIC, nodes }))).toEqual({
      given: { cluster: 'home', ...PINNED, talos: { version: 'v1.13.9', schematic: SCHEMATIC } },
      warnedOf: [],
    });
  });

  it.each([
    [{ schematicId: '@schematic.yaml' }, 'schematicId'],
    [{ schematicId: SCHEMATIC, nodesProvider: './list' }, 'schematicId'],
    [{ schematicId: SCHEMATIC, nodes: [{ host: 'gpu', schematicId: 'cd'.repeat(32) }] }, 'nodes[0].schematicId'],
  ])('leaves each node its schematic under %j', async (keys, warned) => {
    expect(await read(topf(keys))).toEqual({ given: { cluster: 'home', ...PINNED }, warnedOf: [warned] });
  });

  it('is refused when a node has a version of its own, unless a flag names the target', async () => {
    const files = topf({ nodes: [{ host: 'a' }, { host: 'b', talosVersion: '1.12.6' }] });
    await expect(read(files)).rejects.toThrow('nodes[1].talosVersion: This node has a version of its own');
    expect((await read(files, { talos: 'v1.13.8' })).given.talos).toEqual({ version: 'v1.13.8' });
  });
});

describe.each([
  ['KSail', (name) => ksail({}, name)],
  ['talhelper', (clusterName) => talconfig({ clusterName })],
  ['topf', (clusterName) => topf({ clusterName })],
])("the cluster that %s's file names", (_, fileFor) => {
  it('must be in the talosconfig, unless --cluster says which is meant', async () => {
    await expect(read(fileFor('sandbox'))).rejects.toThrow(/for the cluster "sandbox", which is not in .*--cluster/);
    expect((await read(fileFor('sandbox'), { cluster: 'prod' })).given.cluster).toBe('prod');
  });

  it("may be the worker's name for it, or known only to the worker", async () => {
    for (const flags of [{ clusterName: 'sandbox' }, { talosconfig: join(scratchDirectory(), 'absent') }]) {
      expect((await read(fileFor('sandbox'), flags)).given.cluster).toBe('sandbox');
    }
  });

  it('must be that of every other file', async () => {
    const files = { ...fileFor('home'), 'extra.yaml': 'cluster: prod' };
    await expect(read(files, {}, Object.keys(files))).rejects.toThrow(/"home", and \S+extra.yaml is not/);
  });
});
