import { fromBinary } from '@bufbuild/protobuf';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { State } from '../../../src/gen/cosi/state_pb.js';
import { MachineService, ApplyConfigurationRequest_Mode as Mode } from '../../../src/gen/machine/machine_pb.js';
import { InfoSpecSchema, MemberSpecSchema } from '../../../src/gen/resource/cluster_pb.js';
import { MachineTypeSpecSchema } from '../../../src/gen/resource/config_pb.js';
import { LayerSchema } from '../../../src/gen/resource/extensions_pb.js';
import { KubeletSpecSpecSchema, NodenameSpecSchema } from '../../../src/gen/resource/k8s_pb.js';
import { MachineStatusSpecSchema, SecurityStateSpecSchema } from '../../../src/gen/resource/runtime_pb.js';
import { EMPTY_SCHEMATIC, type NodeInput } from '../../../src/lab/index.js';
import { startTestLab, type TestLab } from '../../support/lab.js';
import { stock, wire } from '../wire.js';

const ROLE = 'node-role.kubernetes.io/control-plane';
const factory = (version: string) => `factory.talos.dev/metal-installer/${EMPTY_SCHEMATIC}:${version}`;

let lab: TestLab;
beforeAll(async () => {
  lab = await startTestLab({ talos: 'v1.13.2', nodes: [{ name: 'cp', role: 'controlplane' }] });
});
afterAll(() => lab.close());

async function worker(name: string, options: Omit<NodeInput, 'name' | 'role'> = {}) {
  await lab.addNode(name, options);
  return wire(lab, name);
}

async function upgrade(name: string, image: string, api: 'legacy' | 'lifecycle' = 'legacy') {
  const [node, { boots }] = [wire(lab, name), lab.node(name)];
  if (api === 'legacy') await node.upgrade(image);
  else await node.install(await node.pull(image)).then(() => node.reboot());
  await lab.untilBooted(name, boots + 1);
}

const rulesBrokenOn = (name: string) =>
  lab.report().timeline.flatMap(({ node, event, detail }) => (node === name && event === 'violation' ? detail : []));

async function specs(node: string, namespace: string, type: string, schema) {
  const replies = await wire(lab, node).call(State.method.list, { namespace, type: `${type}.talos.dev` });
  return replies.map(({ resource }) => fromBinary(schema, resource.spec.protoSpec));
}

describe('the wire form', () => {
  it.each([
    ['config', 'MachineTypes.config', MachineTypeSpecSchema, { machineType: 2 }],
    ['runtime', 'MachineStatuses.runtime', MachineStatusSpecSchema, { stage: 4, status: { ready: true } }],
    ['cluster', 'Infos.cluster', InfoSpecSchema, { clusterName: 'lab' }],
    ['k8s', 'Nodenames.kubernetes', NodenameSpecSchema, { nodename: 'cp' }],
    ['k8s', 'KubeletSpecs.kubernetes', KubeletSpecSpecSchema, { config: { clusterDomain: 'cluster.local' } }],
  ])('of %s/%s is filled', async (namespace, type, schema, spec) => {
    expect(await specs('cp', namespace, type, schema)).toMatchObject([spec]);
  });

  it("of a member has its address's bytes", async () => {
    const [{ addresses, machineType }] = await specs('cp', 'cluster', 'Members.cluster', MemberSpecSchema);
    expect([addresses[0].ip.join('.'), machineType]).toEqual([lab.node('cp').address, 2]);
  });
});

describe.concurrent('a machine', () => {
  it.for([
    ['grub', { bootloader: 'grub' }, false],
    ['sd-boot', { bootloader: 'sd-boot' }, true],
    ['secure', { secureBoot: true }, true],
    ['secure-1-9', { secureBoot: true, talos: 'v1.9.6' }, false],
  ] as const)('%s says whether it booted a UKI', async ([name, options, bootedWithUki]) => {
    await worker(name, options);
    expect(await specs(name, 'runtime', 'SecurityStates', SecurityStateSpecSchema)).toMatchObject([{ bootedWithUki }]);
  });

  it.for([
    ['zfs', ['zfs', 'modules.dep']],
    ['iscsi-tools', ['iscsi-tools']],
  ] as const)('with %s lists the extensions %j', async ([name, listed]) => {
    await worker(name, { extensions: [name] });
    const layers = await specs(name, 'runtime', 'ExtensionStatuses.runtime', LayerSchema);
    expect(layers.map(({ metadata }) => metadata.name)).toEqual(listed);
  });

  it.for([
    ['legacy', true, []],
    ['lifecycle', false, ['kernel-args']],
  ] as const)('upgraded by the %s call keeps its kernel arguments: %s', async ([api, isKept, rules]) => {
    const node = await worker(api, { configPatch: { machine: { install: { extraKernelArgs: ['iommu=pt'] } } } });
    expect(await node.read('/proc/cmdline')).toMatch(/^talos\.platform=metal .* iommu=pt\n$/);

    await upgrade(api, stock('v1.13.9'), api);
    expect(lab.node(api).kernelArgs.includes('iommu=pt')).toBe(isKept);
    expect(rulesBrokenOn(api)).toEqual(rules);
  });

  it('boots as the platform of its UKI, and says so everywhere', async () => {
    const node = await worker('cloud', { platform: 'hcloud', bootloader: 'sd-boot' });
    expect(lab.node('cloud').platform).toBe('hcloud');

    await upgrade('cloud', factory('v1.13.9'));
    expect((await node.call(MachineService.method.version))[0].messages[0].platform.name).toBe('metal');
    expect(await node.resource('runtime', 'PlatformMetadatas.talos.dev', 'platformmetadata')).toEqual({
      platform: 'metal',
    });
  });

  it.for([
    ['stuck-booting', 'legacy', [{ name: 'services', reason: 'udevd not healthy' }]],
    ['extension-waits', 'lifecycle', []],
  ] as const)(
    'with %s is a Ready Node in the stage booting, until the %s call installs another image',
    async ([fault, api, unmetConditions], { expect }) => {
      const node = await worker(fault, { fault });
      const stuck = { stage: 'booting', status: { ready: unmetConditions.length === 0, unmetConditions } };
      expect(await node.status()).toEqual(stuck);
      expect(await lab.kubectl('get', 'node', fault)).toContain(' Ready');

      await node.reboot();
      await lab.waitForEvent({ node: fault, event: 'booted' });
      await expect.poll(() => node.status()).toEqual(stuck);
      await upgrade(fault, stock('v1.13.9'), api);
      expect(await node.status()).toMatchObject({ stage: 'running' });
    },
  );

  it('can lapse at once, with its Node Ready, until that is ended', async () => {
    const node = await worker('loaded');
    const end = lab.lapseReady('loaded', { service: 'kubelet' });
    const unmetConditions = [{ name: 'services', reason: 'kubelet not healthy' }];
    expect(await node.status()).toEqual({ stage: 'running', status: { ready: false, unmetConditions } });
    expect(await lab.kubectl('get', 'node', 'loaded')).toContain(' Ready');
    end();
    expect(lab.node('loaded').ready).toBe(true);
  });

  it('can lapse for a while after its next boot turns ready', async () => {
    const node = await worker('wobbly');
    lab.lapseReady('wobbly', { afterNextBootMs: 50, forMs: 100 });
    await node.reboot();
    await lab.waitForEvent({ node: 'wobbly', event: 'lapse-ended' });
    const events = lab.report().timeline.flatMap((entry) => (entry.node === 'wobbly' ? entry.event : []));
    expect(events.slice(-4)).toEqual(['booted', 'ready', 'lapse-started', 'lapse-ended']);
  });
});

describe('a control plane', () => {
  const labels = async () => (await lab.get('node', 'cp')).metadata.labels;
  const etcd = async () => (await wire(lab, 'cp').call(MachineService.method.etcdStatus))[0].messages[0].memberStatus;
  const edit = async (change: (config: string) => string) =>
    wire(lab, 'cp').apply(change(await lab.machineConfig('cp')), Mode.NO_REBOOT);

  it('gets a removed label back only at its next boot', async () => {
    await lab.kubectl('label', 'node', 'cp', `${ROLE}-`);
    await edit((config) => config.replace('\nmachine:\n', '\nmachine:\n    nodeLabels: { rack: a }\n'));
    await expect.poll(labels).toHaveProperty('rack');
    expect(Object.keys(await labels())).not.toContain(ROLE);

    await wire(lab, 'cp').reboot();
    await lab.untilBooted('cp');
    expect(Object.keys(await labels())).toContain(ROLE);
  });

  it("runs its release's etcd, and the referee calls a step back", async () => {
    expect(await etcd()).toMatchObject({ protocolVersion: '3.6.11', storageVersion: '3.6.0' });
    await upgrade('cp', factory('v1.14.0'));
    expect([(await etcd()).protocolVersion, rulesBrokenOn('cp')]).toEqual(['3.7.1', []]);

    await upgrade('cp', factory('v1.13.9'));
    expect([(await etcd()).protocolVersion, rulesBrokenOn('cp')]).toEqual(['3.6.12', ['etcd-downgrade']]);
  });
});

it('starts a control plane of 1.14 with no label, when its KubeNodeConfig has none', async () => {
  const configDocuments = [{ kind: 'KubeNodeConfig', taints: { dedicated: 'cp:PreferNoSchedule' } }];
  await using bare = await startTestLab({
    talos: 'v1.14.0',
    nodes: [{ name: 'cp', role: 'controlplane', configDocuments }],
  });

  const { metadata, spec } = await bare.get('node', 'cp');
  expect(Object.keys(metadata.labels)).not.toContain(ROLE);
  expect(spec.taints).toEqual([{ key: 'dedicated', value: 'cp', effect: 'PreferNoSchedule' }]);
});
