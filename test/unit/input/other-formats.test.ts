import { describe, expect, it } from 'vitest';
import { stringify } from 'yaml';
import { readRequestFiles } from '../../../src/input/request-files.js';
import { scratchFile } from '../../support/scratch.js';

const tuppr = (kind, spec) => ({
  apiVersion: 'tuppr.home-operations.com/v1alpha1',
  kind,
  metadata: { name: 'a' },
  spec,
});
const talosUpgrade = (spec = {}) => tuppr('TalosUpgrade', { talos: { version: 'v1.13.9' }, ...spec });
const kubernetesUpgrade = (spec = {}) => tuppr('KubernetesUpgrade', { kubernetes: { version: 'v1.34.3' }, ...spec });
const ksail = (cluster) => ({ apiVersion: 'ksail.io/v1alpha1', kind: 'Cluster', spec: { cluster } });

async function read(...documents) {
  const paths = documents.map((document) => scratchFile(stringify(document)));
  const { given, warnings } = await readRequestFiles(paths, {});
  return { given, warnings, warnedOf: warnings.map(({ message }) => message.split(': ')[1]) };
}

const check = (kind) => ({ apiVersion: 'v1', kind, expr: 'true' });
const maintenance = (start) => ({ windows: [{ start, duration: '4h' }] });

describe("tuppr's resources", () => {
  it('have every field honoured that Belay has a use for', async () => {
    const hook = { name: 'noout', image: 'ceph', args: ['osd'] };
    const silences = [{ matchers: [{ name: 'alertname', value: 'Ceph.*', matchType: '=~' }], maxDuration: '2h' }];
    const { given } = await read(
      talosUpgrade({
        policy: { rebootMode: 'powercycle', stage: true, timeout: '20m', drainTimeout: '7m', nodrain: true },
        nodeSelector: { matchLabels: { zone: 'a' }, matchExpressions: [{ key: 'gpu', operator: 'DoesNotExist' }] },
        parallelism: 2,
        healthChecks: [check('Node')],
        maintenance: maintenance('0 2 * * 0'),
        hooks: { pre: [hook], post: [hook] },
        silences,
      }),
    );

    expect(given).toEqual({
      talos: { version: 'v1.13.9', rebootMode: 'powercycle', stage: true },
      nodes: { selector: 'zone=a,!gpu', maxUnavailable: 2, timeout: '20m' },
      drain: { enabled: false, timeout: '7m' },
      healthChecks: [check('Node')],
      ...maintenance('0 2 * * 0'),
      hooks: { beforeRun: [hook], afterRun: [hook] },
      silences,
    });
  });

  it('have every other field named in a warning', async () => {
    const policy = { debug: true, force: true, placement: 'soft', priorityClassName: 'high' };
    const drain = { enabled: false, disableEviction: true, ignoreDaemonSets: false, force: true };
    const { warnedOf } = await read(
      talosUpgrade({ talos: { version: 'v1.13.9', prePull: false }, policy, drain, talosctl: {}, canary: 1 }),
      kubernetesUpgrade({ kubernetes: { version: 'v1.34.3', endpoint: 'https://api.example' } }),
    );

    expect(warnedOf).toEqual([
      'spec.talos.prePull',
      ...Object.keys(policy).map((key) => `spec.policy.${key}`),
      ...Object.keys(drain).map((key) => `spec.drain.${key}`),
      'spec.talosctl',
      'spec.canary',
      'spec.kubernetes.endpoint',
    ]);
  });

  it.each([
    [false, 'keep'],
    [true, 'delete'],
  ])('with deleteLocalData: %s, %s the data of emptyDir volumes', async (deleteLocalData, emptyDirData) => {
    const { given, warnings } = await read(talosUpgrade({ drain: { deleteLocalData } }));
    expect([given.drain, warnings]).toEqual([{ emptyDirData }, []]);
  });

  it('still drain under nodrain where tuppr would drain by itself', async () => {
    const { given } = await read(talosUpgrade({ policy: { nodrain: true, waitForVolumeDetach: true } }));
    expect(given.drain).toEqual({ enabled: true, waitForVolumes: true });
  });

  it('keep the checks of both kinds, and never reboot in the window of a KubernetesUpgrade', async () => {
    const { given, warnedOf } = await read(
      talosUpgrade({ healthChecks: [check('Node'), check('Pod')], maintenance: maintenance('0 2 * * 0') }),
      kubernetesUpgrade({ healthChecks: [check('Node'), check('Service')], maintenance: maintenance('0 9 * * 1') }),
    );

    expect(given.healthChecks).toEqual([check('Node'), check('Pod'), check('Service')]);
    expect(given.windows).toEqual(maintenance('0 2 * * 0').windows);
    expect(warnedOf).toEqual(['spec.maintenance.windows']);
  });

  it('are read from the output of kubectl get, beside other resources', async () => {
    const suspended = { metadata: { annotations: { 'tuppr.home-operations.com/suspend': 'true' } } };
    const items = [
      { ...talosUpgrade(), ...suspended, status: { phase: 'Completed' } },
      { apiVersion: 'v1', kind: 'Secret' },
    ];
    const { given, warnedOf } = await read({ apiVersion: 'v1', kind: 'List', items });

    expect(given).toEqual({ talos: { version: 'v1.13.9' } });
    expect(warnedOf).toEqual(['metadata.annotations', 'kind']);
  });

  it.each([
    [[talosUpgrade({ policy: { timeout: 'soon' } })], ':9: spec.policy.timeout: Expected a duration'],
    [[talosUpgrade({ hooks: { pre: [{ name: 'a' }] } })], ':10: spec.hooks.pre[0].image: This key is required.'],
    [[talosUpgrade({ maintenence: {} })], 'spec.maintenence: Unknown key. Did you mean maintenance?'],
    [[talosUpgrade({ nodeSelector: { zone: 'a' } })], 'spec.nodeSelector.zone: Unknown key.'],
    [[talosUpgrade({ talos: {} })], 'spec.talos.version: A TalosUpgrade needs a version.'],
    [[talosUpgrade(), talosUpgrade()], 'A run takes one TalosUpgrade'],
  ])('are refused in their own terms (%#)', async (documents, message) => {
    await expect(read(...documents)).rejects.toThrow(message);
  });
});

describe('a KSail cluster file', () => {
  it('gives its pins and its schematic', async () => {
    const schematic = 'ab'.repeat(32);
    const { given, warnings } = await read(
      ksail({ kubernetesVersion: '1.34.3', talos: { version: 'v1.13.9', schematicId: schematic } }),
    );

    expect(given).toEqual({ talos: { version: 'v1.13.9', schematic }, kubernetes: { version: '1.34.3' } });
    expect(warnings).toEqual([]);
  });

  it('is told that an ISO upgrades nothing', async () => {
    const { given, warnings } = await read(ksail({ kubernetesVersion: 'v1.34.3', talos: { iso: 125127 } }));

    expect(given).toEqual({ kubernetes: { version: 'v1.34.3' } });
    expect(warnings.map(({ message }) => message)).toEqual([
      expect.stringContaining('spec.cluster.talos.version: Not set.'),
      expect.stringContaining('spec.cluster.talos.iso: An ISO only boots new machines, and upgrades nothing.'),
    ]);
  });

  it.each([
    [{ distribution: 'K3s', kubernetesVersion: 'v1.34.3' }, 'Belay upgrades Talos clusters, not "K3s".'],
    [{ distribution: 'Talos', provider: 'Omni' }, 'Omni upgrades the clusters that it manages itself.'],
  ])('is refused for a cluster that Belay cannot upgrade (%#)', async (cluster, message) => {
    await expect(read(ksail(cluster))).rejects.toThrow(message);
  });
});
