import { z } from 'zod';

/** A kind of COSI resource, and the part of its YAML spec that Belay reads. */
export interface ResourceType<T> {
  namespace: string;
  type: string;
  spec: z.ZodType<T>;
}

function resource<T>(namespace: string, type: string, spec: z.ZodType<T>): ResourceType<T> {
  return { namespace, type, spec };
}

/** Go writes an empty list as `[]` or `null`, or leaves it out. */
function list<T>(item: z.ZodType<T>) {
  return z
    .array(item)
    .nullish()
    .transform((items) => items ?? []);
}

const object = z.record(z.string(), z.unknown());

/** ID `machine`. `ready` stays true while a node upgrades and reboots, so read it together with `stage`. */
export const MachineStatus = resource(
  'runtime',
  'MachineStatuses.runtime.talos.dev',
  z.object({
    stage: z.string(),
    status: z.object({ ready: z.boolean(), unmetConditions: list(z.object({ name: z.string(), reason: z.string() })) }),
  }),
);

/** ID `current`. */
export const ClusterInfo = resource('cluster', 'Infos.cluster.talos.dev', z.object({ clusterId: z.string() }));

/** Comes from discovery, so it may be empty, partial or stale. */
export const Member = resource(
  'cluster',
  'Members.cluster.talos.dev',
  z.object({ addresses: list(z.string()), machineType: z.string() }),
);

/** ID `nodename`. */
export const Nodename = resource('k8s', 'Nodenames.kubernetes.talos.dev', z.object({ nodename: z.string() }));

export const Extension = resource(
  'runtime',
  'ExtensionStatuses.runtime.talos.dev',
  z.object({ metadata: z.object({ name: z.string(), version: z.coerce.string(), author: z.string().default('') }) }),
);

/** ID `securitystate`. */
export const SecurityState = resource('runtime', 'SecurityStates.talos.dev', z.object({ secureBoot: z.boolean() }));

/** The ID is the component's name. */
export const StaticPod = resource(
  'k8s',
  'StaticPods.kubernetes.talos.dev',
  z.object({
    metadata: z.object({ annotations: z.record(z.string(), z.string()).default({}) }),
    spec: z.object({
      containers: z.array(
        z.object({ name: z.string(), image: z.string(), command: list(z.string()), args: list(z.string()) }),
      ),
    }),
  }),
);

/** ID `kubelet`. It shows what is intended, not what runs. */
export const KubeletSpec = resource(
  'k8s',
  'KubeletSpecs.kubernetes.talos.dev',
  z.object({ image: z.string(), args: list(z.string()), config: object.nullish() }),
);

/** The ID is the service's name. It exists only while the service runs. */
export const Service = resource(
  'runtime',
  'Services.v1alpha1.talos.dev',
  z.object({ running: z.boolean(), healthy: z.boolean() }),
);

/** Control planes only. Manifests hold Secrets. */
export const Manifest = resource('controlplane', 'Manifests.kubernetes.talos.dev', list(object));
