import { createHash } from 'node:crypto';
import { InfoSpecSchema, MemberSpecSchema } from '../../gen/resource/cluster_pb.js';
import { MachineConfigSpecSchema, MachineTypeSpecSchema } from '../../gen/resource/config_pb.js';
import { MachineStatusSpecSchema, SecurityStateSpecSchema } from '../../gen/resource/runtime_pb.js';
import { ServiceSpecSchema } from '../../gen/resource/service_pb.js';
import { bytesOf } from '../host/addresses.js';
import { type Boot, Stage } from '../machine/boot.js';
import type { Machine } from '../machine/machine.js';
import { CLUSTER_NAME } from '../secrets.js';
import { extensionStatuses } from './extension-statuses.js';
import { type Entry, encoded, type Kind } from './resource-kind.js';

/** Talos has two enums for a machine's type, with the same numbers. */
const MACHINE_TYPES = { init: 1, controlplane: 2, worker: 3 } as const;

function machineConfig(boot: Boot, id: string, { config: { text }, version }: Boot['active']): Entry {
  const proto = encoded(MachineConfigSpecSchema, { yamlMarshalled: Buffer.from(text) });
  // From 1.12 the YAML form is a string that wraps the config.
  const wrapped = { yaml: `${JSON.stringify(text)}\n`, annotations: { 'talos.dev/yaml-spec': '1' } };
  const form = boot.runs('1.12.0') ? wrapped : { yaml: text };
  return { id, version, spec: text, proto, ...form };
}

function member({ nodeName, address, spec, system, etcd }: Machine): Entry {
  return {
    id: nodeName,
    spec: {
      nodeId: createHash('sha256').update(address).digest('hex').slice(0, 43),
      addresses: [address],
      hostname: spec.hostname,
      machineType: spec.role,
      operatingSystem: `Talos (${system.talos})`,
      ...(etcd && { controlPlane: { port: 6443 } }),
    },
    proto: encoded(MemberSpecSchema, {
      addresses: [{ ip: bytesOf(address) }],
      hostname: spec.hostname,
      machineType: MACHINE_TYPES[spec.role],
    }),
  };
}

export const machineResources: Kind[] = [
  {
    type: 'MachineConfigs.config.talos.dev',
    namespace: 'config',
    sensitiveSince: '1.0.0',
    list: (boot) => [
      ...(boot.persistent && boot.runs('1.10.0') ? [machineConfig(boot, 'persistent', boot.persistent)] : []),
      machineConfig(boot, 'v1alpha1', boot.active),
    ],
  },
  {
    type: 'MachineTypes.config.talos.dev',
    namespace: 'config',
    columns: { Type: '{@}' },
    list: ({ config }) => {
      const { type } = config.classic.machine;
      return [
        { id: 'machine-type', spec: type, proto: encoded(MachineTypeSpecSchema, { machineType: MACHINE_TYPES[type] }) },
      ];
    },
  },
  {
    type: 'MachineStatuses.runtime.talos.dev',
    namespace: 'runtime',
    columns: { Stage: '{.stage}', Ready: '{.status.ready}' },
    list: ({ stage, unmet }) => {
      const status = { ready: unmet.length === 0, unmetConditions: unmet };
      const proto = encoded(MachineStatusSpecSchema, { stage: stage.valueOf(), status });
      return [{ id: 'machine', spec: { stage: Stage[stage].toLowerCase(), status }, proto }];
    },
  },
  {
    type: 'Services.v1alpha1.talos.dev',
    namespace: 'runtime',
    aliases: ['svc'],
    columns: { Running: '{.running}', Healthy: '{.healthy}', 'Health Unknown': '{.unknown}' },
    list: (boot) =>
      boot
        .serviceList()
        .filter(({ isRunning }) => isRunning)
        .map(({ id, isHealthy }) => {
          const spec = { running: true, healthy: isHealthy ?? false, unknown: isHealthy === undefined };
          return { id, spec, proto: encoded(ServiceSpecSchema, spec) };
        }),
  },
  {
    type: 'Infos.cluster.talos.dev',
    namespace: 'cluster',
    columns: { 'Cluster ID': '{.clusterId}', 'Cluster Name': '{.clusterName}' },
    list: ({ machine }) => {
      const spec = { clusterId: machine.cluster.secrets.clusterId, clusterName: CLUSTER_NAME };
      return [{ id: 'current', spec, proto: encoded(InfoSpecSchema, spec) }];
    },
  },
  {
    type: 'Members.cluster.talos.dev',
    namespace: 'cluster',
    columns: {
      Hostname: '{.hostname}',
      'Machine Type': '{.machineType}',
      OS: '{.operatingSystem}',
      Addresses: '{.addresses}',
    },
    list: ({ machine }) => [...machine.cluster.machines.values()].map(member),
  },
  {
    type: 'NodeAddresses.net.talos.dev',
    namespace: 'network',
    columns: { Addresses: '{.addresses}', SortAlgorithm: '{.sortAlgorithm}' },
    list: ({ machine }) =>
      ['accumulative', 'current', 'default', 'routed', 'routed-no-k8s'].map((id) => ({
        id,
        spec: { addresses: [`${machine.address}/21`], sortAlgorithm: 'v1' },
      })),
  },
  {
    type: 'ExtensionStatuses.runtime.talos.dev',
    namespace: 'runtime',
    aliases: ['extensions'],
    columns: { Name: '{.metadata.name}', Version: '{.metadata.version}' },
    list: ({ system }) => extensionStatuses(system),
  },
  {
    type: 'ImageFactorySchematics.runtime.talos.dev',
    namespace: 'runtime',
    since: '1.14.0',
    list: ({ system: { schematic, factory } }) => {
      const spec = { schematicId: schematic, flavor: 'Image Factory', apiUrl: `https://${factory}/` };
      return schematic ? [{ id: 'image-factory-schematic', spec }] : [];
    },
  },
  {
    type: 'PlatformMetadatas.talos.dev',
    namespace: 'runtime',
    columns: { Platform: '{.platform}' },
    list: ({ system }) => [{ id: 'platformmetadata', spec: { platform: system.platform } }],
  },
  {
    type: 'SecurityStates.talos.dev',
    namespace: 'runtime',
    columns: { SecureBoot: '{.secureBoot}' },
    list: (boot) => {
      const { secureBoot, bootloader } = boot.system;
      const spec = { secureBoot, ...(bootloader === 'sd-boot' && boot.runs('1.10.0') && { bootedWithUKI: true }) };
      const proto = encoded(SecurityStateSpecSchema, { secureBoot, bootedWithUki: spec.bootedWithUKI ?? false });
      return [{ id: 'securitystate', spec, proto }];
    },
  },
  {
    type: 'Versions.runtime.talos.dev',
    namespace: 'runtime',
    since: '1.10.0',
    columns: { Version: '{.version}' },
    list: (boot) => [
      { id: 'version', spec: { ...(boot.runs('1.14.0') && { name: 'Talos' }), version: boot.system.talos } },
    ],
  },
  {
    type: 'BootIDs.runtime.talos.dev',
    namespace: 'runtime',
    since: '1.14.0',
    list: ({ id }) => [{ id: 'boot-id', spec: { bootID: id } }],
  },
  {
    type: 'MetaKeys.runtime.talos.dev',
    namespace: 'runtime',
    aliases: ['meta'],
    columns: { Value: '{.value}' },
    list: ({ machine, installer }) =>
      machine.isFallbackArmed && installer === 'unused' ? [{ id: '0x06', spec: { value: 'A' } }] : [],
  },
  {
    type: 'EtcdMembers.etcd.talos.dev',
    namespace: 'etcd',
    columns: { 'Member ID': '{.memberID}' },
    list: ({ machine: { etcd } }) =>
      etcd?.isHealthy ? [{ id: 'local', spec: { memberID: etcd.id?.toString(16).padStart(16, '0') } }] : [],
  },
];
