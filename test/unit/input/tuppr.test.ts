import { describe, expect, it } from 'vitest';
import { stringify } from 'yaml';
import { parseRequest } from '../../../src/domain/request/request.js';
import { startsOf } from '../../../src/domain/request/windows.js';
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
      hooks: { beforeRun: [hook], afterRun: [hook], suspendChecks: true },
      silences,
    });
  });

  it('have every other field named in a warning', async () => {
    const policy = { debug: true, force: true, placement: 'soft', priorityClassName: 'high' };
    const drain = { disableEviction: true, ignoreDaemonSets: false, force: true };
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

  it.each([
    [true, { singleNode: true }],
    [false, undefined],
  ])('drain a cluster of one node as tuppr does with drain.enabled: %s', async (enabled, drain) => {
    expect((await read(talosUpgrade({ drain: { enabled } }))).given.drain).toEqual(drain);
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

  it('take empty text for a field that is not set', async () => {
    const { given } = await read(talosUpgrade({ healthChecks: [{ ...check('Node'), name: '', namespace: '' }] }));
    expect(given.healthChecks).toEqual([check('Node')]);
  });

  it.each(['${TALOS_VERSION}', undefined])('take the version from a flag, where they have %s', async (version) => {
    const path = scratchFile(stringify(talosUpgrade({ talos: { version } })));
    expect((await readRequestFiles([path], { talos: 'v1.13.8' })).given).toEqual({ talos: { version: 'v1.13.8' } });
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
    [[tuppr('talosupgrade', {})], 'kind: Expected TalosUpgrade or KubernetesUpgrade.'],
    [[talosUpgrade({ drain: { deleteLocalData: 'no' } })], 'spec.drain.deleteLocalData: Expected true or false'],
    [
      [talosUpgrade({ maintenance: maintenance('0 2 * * FRI-FUN') })],
      'windows[0].start: "0 2 * * FRI-FUN" is not a cron',
    ],
    [[talosUpgrade(), talosUpgrade()], 'A run takes one TalosUpgrade'],
  ])('are refused in their own terms (%#)', async (documents, message) => {
    await expect(read(...documents)).rejects.toThrow(message);
  });
});

describe("a window of tuppr's", () => {
  // These starts are what netresearch/go-cron v0.15.1 gives from Friday, 1 January 2027.
  it.each([
    ['0 8 1-7 * SAT', '01-02T08:00 02-06T08:00 03-06T08:00'],
    ['0 8 */10 * mon', '01-11T08:00 02-01T08:00 03-01T08:00'],
    ['0 8 15 * ?', '01-15T08:00 02-15T08:00 03-15T08:00'],
    ['0 8 ? * 7', '01-03T08:00 01-10T08:00 01-17T08:00'],
    ['0 8 * * SAT-MON', '01-02T08:00 01-03T08:00 01-04T08:00'],
    ['0 8 * * SUN-SUN', '01-03T08:00 01-10T08:00 01-17T08:00'],
    ['0 8 * * 3/2', '01-01T08:00 01-03T08:00 01-06T08:00'],
    ['0 8 * * 6-2/2', '01-02T08:00 01-03T08:00 01-05T08:00'],
    ['0 23-1 * * *', '01-01T01:00 01-01T23:00 01-02T00:00'],
    ['0 8 31-1 DEC-FEB *', '01-01T08:00 01-31T08:00 02-01T08:00'],
    ['CRON_TZ=Asia/Tokyo 0 8 * * *', '01-01T23:00 01-02T23:00 01-03T23:00'],
  ])('%s opens at %s', async (cron, starts) => {
    const parsed = parseRequest((await read(talosUpgrade({ maintenance: maintenance(cron) }))).given);
    if (!parsed.ok) throw new Error(JSON.stringify(parsed.problems));
    const [{ start, timezone }] = parsed.request.windows;
    let time = Date.parse('2027-01-01T00:00:30Z');
    const next = () => {
      time = startsOf(start, timezone)(time);
      return new Date(time).toISOString().slice(5, 16);
    };
    expect([next(), next(), next()].join(' ')).toBe(starts);
  });
});
