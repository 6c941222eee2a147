import { SocketAddress } from 'node:net';
import { type DescMessage, fromBinary, type MessageShape } from '@bufbuild/protobuf';
import { z } from 'zod';
import type { Role } from '../api/plan.js';
import { InfoSpecSchema, MemberSpecSchema } from '../gen/resource/cluster_pb.js';
import { MachineType as ConfiguredType, MachineTypeSpecSchema } from '../gen/resource/config_pb.js';
import { MachineType as DiscoveredType, RuntimeMachineStage } from '../gen/resource/enums_pb.js';
import { LayerSchema } from '../gen/resource/extensions_pb.js';
import {
  KubeletSpecSpecSchema,
  ManifestSpecSchema,
  NodenameSpecSchema,
  StaticPodSpecSchema,
  StaticPodStatusSpecSchema,
} from '../gen/resource/k8s_pb.js';
import { MachineStatusSpecSchema, SecurityStateSpecSchema } from '../gen/resource/runtime_pb.js';
import { ServiceSpecSchema } from '../gen/resource/service_pb.js';

/**
 * A kind of COSI resource, and how to read its `proto_spec`. Its `yaml_spec` is for people: Go's YAML does not read
 * back as it was written, where text is indented or looks like a number.
 */
export interface ResourceType<T> {
  namespace: string;
  type: string;
  decode(bytes: Uint8Array): T;
}

function resource<Spec extends DescMessage, T>(
  namespace: string,
  type: string,
  schema: Spec,
  read: (spec: MessageShape<Spec>) => T,
): ResourceType<T> {
  return { namespace, type, decode: (bytes) => read(fromBinary(schema, bytes)) };
}

/** ID `machine`. `ready` stays true while a node upgrades and reboots, so read it together with `stage`. */
export const MachineStatus = resource(
  'runtime',
  'MachineStatuses.runtime.talos.dev',
  MachineStatusSpecSchema,
  ({ stage, status }) => ({
    stage: (RuntimeMachineStage[stage] ?? 'unknown').replace('MACHINE_STAGE_', '').replace('_', ' ').toLowerCase(),
    ready: status?.ready ?? false,
    // One condition lists all the services, or all the static pods, that are amiss.
    unmet: (status?.unmetConditions ?? []).flatMap(({ name, reason }) =>
      (name === 'services' || name === 'staticPods' ? reason.split(', ') : [reason]).map((one) => `${name}: ${one}`),
    ),
  }),
);

const ROLES: Partial<Record<ConfiguredType, Role>> = {
  [ConfiguredType.INIT]: 'controlplane',
  [ConfiguredType.CONTROL_PLANE]: 'controlplane',
  [ConfiguredType.WORKER]: 'worker',
};

/** ID `machine-type`. A machine has no role until it has loaded its config. */
export const MachineType = resource(
  'config',
  'MachineTypes.config.talos.dev',
  MachineTypeSpecSchema,
  ({ machineType }) => ROLES[machineType],
);

/** ID `current`. */
export const ClusterInfo = resource('cluster', 'Infos.cluster.talos.dev', InfoSpecSchema, (spec) => spec);

/** Comes from discovery, so it may be empty, partial or stale. */
export const Member = resource('cluster', 'Members.cluster.talos.dev', MemberSpecSchema, (spec) => ({
  addresses: spec.addresses.map(({ ip }) => addressOf(ip)),
  isWorker: spec.machineType === DiscoveredType.TYPE_WORKER,
}));

function addressOf(bytes: Uint8Array): string {
  if (bytes.length === 4) return bytes.join('.');
  const address = Buffer.from(bytes.subarray(0, 16))
    .toString('hex')
    .replace(/.{4}(?!$)/g, '$&:');
  return new SocketAddress({ address, family: 'ipv6' }).address;
}

/** ID `nodename`. */
export const Nodename = resource('k8s', 'Nodenames.kubernetes.talos.dev', NodenameSpecSchema, (spec) => spec);

export const Extension = resource('runtime', 'ExtensionStatuses.runtime.talos.dev', LayerSchema, ({ metadata }) => {
  const { name = '', version = '', author = '', extraInfo = '' } = metadata ?? {};
  return { name, version, author, extraInfo };
});

/** ID `securitystate`. */
export const SecurityState = resource('runtime', 'SecurityStates.talos.dev', SecurityStateSpecSchema, (spec) => spec);

const pod = z.object({
  metadata: z.object({ annotations: z.record(z.string(), z.string()).default({}) }),
  spec: z.object({ containers: z.array(z.object({ image: z.string() })) }),
});

/** What Talos has rendered for the kubelet to run. The ID is the component's name. */
export const StaticPod = resource('k8s', 'StaticPods.kubernetes.talos.dev', StaticPodSpecSchema, (spec) =>
  pod.parse(spec.pod),
);

const containerState = z
  .object({
    waiting: z.object({ reason: z.string().optional() }).optional(),
    terminated: z.object({ exitCode: z.number(), containerID: z.string().optional() }).optional(),
  })
  .default({});

const podStatus = z.object({
  containerStatuses: z
    .array(
      z.object({
        image: z.string(),
        containerID: z.string().optional(),
        restartCount: z.number(),
        state: containerState,
        lastState: containerState,
      }),
    )
    .default([]),
});

/** The ID is `kube-system/` and the mirror pod's name. Talos asks the kubelet for it, so it needs no API server. */
export const StaticPodStatus = resource(
  'k8s',
  'StaticPodStatuses.kubernetes.talos.dev',
  StaticPodStatusSpecSchema,
  (spec) => podStatus.parse(spec.podStatus ?? {}).containerStatuses,
);

/** ID `kubelet`. It shows what is intended, not what runs. */
export const KubeletSpec = resource('k8s', 'KubeletSpecs.kubernetes.talos.dev', KubeletSpecSpecSchema, (spec) => spec);

/** The ID is the service's name. It exists only while the service runs. */
export const Service = resource('runtime', 'Services.v1alpha1.talos.dev', ServiceSpecSchema, (spec) => spec);

/** Control planes only. Manifests hold Secrets. */
export const Manifest = resource('controlplane', 'Manifests.kubernetes.talos.dev', ManifestSpecSchema, ({ items }) =>
  items.map(({ object }): Record<string, unknown> => object ?? {}),
);
