import { status } from '@grpc/grpc-js';
import { beforeAll, describe, expect, it, onTestFinished, vi } from 'vitest';
import { MachineConfig } from '../../src/domain/machine-config/documents.js';
import { readImages } from '../../src/domain/machine-config/images.js';
import { alignInstallImage, applyImages, hasPendingConfig, pinImages } from '../../src/operations/machine-config.js';
import { type HopBench, startHopBench } from '../support/hop.js';
import { eventually } from '../support/lab.js';

const NO_IMAGES = {
  machine: { kubelet: null },
  cluster: { apiServer: { image: null }, controllerManager: null, scheduler: { image: null }, proxy: null },
};
const INSTALLER = 'registry.example:5000/installer:v1.12.6';

let bench: HopBench;

beforeAll(async () => {
  bench = await startHopBench({
    talos: 'v1.11.6',
    kubernetes: 'v1.34.1',
    nodes: [
      { name: 'cp', role: 'controlplane', configPatch: NO_IMAGES },
      ...['plain', 'staged', 'tried', 'retried'].map((name) => ({ name, role: 'worker', talos: 'v1.12.6' })),
      { name: 'newest', role: 'worker', talos: 'v1.14.0' },
    ],
  });
  return () => bench.close();
});

const machine = (name) => bench.cluster.machine(bench.ref(name));
const apply = (name, images, beforeApply?) => applyImages(machine(name), bench.ref(name), images, beforeApply);
const label = (name, ...flags) =>
  bench.lab.talosctl(name, 'patch', 'machineconfig', '--patch={"machine":{"nodeLabels":{"a":"b"}}}', ...flags);
const applies = (node) => bench.lab.countCalls({ method: 'ApplyConfiguration', node });
const trouble = (severity, reason) => ({ severity, finding: { reason } });

describe('applyImages', () => {
  it('changes one scalar on the node, once, and takes its own apply for no pending config', async () => {
    const before = await bench.lab.machineConfig('plain');
    const old = readImages(new MachineConfig(before)).installer.image;

    expect(await apply('plain', { installer: INSTALLER })).toBe(true);
    expect(await apply('plain', { installer: INSTALLER })).toBe(false);

    expect(await bench.lab.machineConfig('plain', 'persistent')).toBe(before.replace(old, INSTALLER));
    expect(await hasPendingConfig(machine('plain'))).toBe(false);
    expect([applies('plain'), bench.lab.node('plain').boots]).toEqual([1, 0]);
  });

  it('edits the documents of Talos 1.14, and adds no classic key beside them', async () => {
    const before = (await machine('newest').config('v1alpha1')).text;
    await apply('newest', { kubelet: 'ghcr.io/siderolabs/kubelet:v1.34.1-slim' });
    expect((await machine('newest').config('v1alpha1')).text).toBe(before.replace(':v1.34.1', ':v1.34.1-slim'));
  });

  it.each([
    ['staged', '--mode=staged'],
    ['tried', '--mode=try'],
  ])('refuses to apply over a %s config', async (node, mode) => {
    await label(node, mode, '--timeout=10m');
    const sent = applies(node);

    await expect(apply(node, { installer: INSTALLER })).rejects.toMatchObject(trouble('needs-person', 'ConfigPending'));
    expect(await alignInstallImage(machine(node), bench.ref(node), INSTALLER)).toMatchObject({
      reason: 'InstallImageBehind',
      message: expect.stringContaining('staged, or being tried'),
    });
    expect(applies(node)).toBe(sent);
  });

  it('applies once a try has been rolled back', async () => {
    await label('retried', '--mode=try', '--timeout=100ms');
    await eventually('the rollback', async () => (await machine('retried').config('v1alpha1')).version === 3);
    expect(await apply('retried', { installer: INSTALLER })).toBe(true);
  });

  it('tells an earlier apply from a staged one on Talos 1.9, which has no resource for its saved config', async () => {
    await bench.lab.addNode('oldest', { talos: 'v1.9.6' });
    await apply('oldest', { installer: INSTALLER });
    expect(await machine('oldest').config('persistent')).toBeUndefined();
    expect(await apply('oldest', { installer: `${INSTALLER}-again` })).toBe(true);

    await label('oldest', '--mode=staged');
    await expect(apply('oldest', { installer: INSTALLER })).rejects.toMatchObject(
      trouble('needs-person', 'ConfigPending'),
    );
  });

  it('sends nothing when the worker was frozen between its read and its write', async () => {
    onTestFinished(() => void vi.restoreAllMocks());
    const sent = applies('plain');
    const freeze = async () => {
      const now = Date.now.bind(Date);
      vi.spyOn(Date, 'now').mockImplementation(() => now() + 11_000);
    };
    await expect(apply('plain', { installer: 'late/image:v1' }, freeze)).rejects.toMatchObject({
      severity: 'transient',
    });
    expect(applies('plain')).toBe(sent);
  });

  it("names Talos' objection to a version, and passes on no other text, which could quote the config", async () => {
    await expect(apply('plain', { kubelet: 'a/kubelet:v1.37.0' })).rejects.toThrow('too new to be used with Talos');

    const before = () => ({ code: status.INVALID_ARGUMENT, message: 'cannot unmarshal `s3cret`' });
    bench.lab.intercept({ method: 'ApplyConfiguration', times: 1, before });
    const error = await apply('plain', { installer: 'a/b:v1' }).catch((thrown) => thrown);
    expect(error).toMatchObject(trouble('needs-person', 'ConfigRejected'));
    expect(JSON.stringify([error, error.message])).not.toContain('s3cret');
  });
});

it('pins the running images of a config that names none, and restarts nothing', async () => {
  const pin = () => pinImages(bench.cluster, machine('cp'), bench.ref('cp'));
  expect([await pin(), await pin()]).toEqual([true, false]);

  expect(readImages(new MachineConfig(await bench.lab.machineConfig('cp')))).toMatchObject({
    'kube-apiserver': { image: 'registry.k8s.io/kube-apiserver:v1.34.1' },
    'kube-controller-manager': { image: 'registry.k8s.io/kube-controller-manager:v1.34.1' },
    'kube-scheduler': { image: 'registry.k8s.io/kube-scheduler:v1.34.1' },
    'kube-proxy': { image: 'registry.k8s.io/kube-proxy:v1.34.1' },
    kubelet: { image: 'ghcr.io/siderolabs/kubelet:v1.34.1' },
  });
  const restarts = bench.lab.report().timeline.filter(({ event }) => event === 'component-restarting');
  expect(restarts.filter(({ node }) => node === 'cp')).toEqual([]);
});
