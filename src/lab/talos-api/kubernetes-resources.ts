import type { JsonObject } from '@bufbuild/protobuf';
import { z } from 'zod';
import {
  APIServerConfigSpecSchema,
  ControllerManagerConfigSpecSchema,
  KubeletSpecSpecSchema,
  ManifestSpecSchema,
  NodenameSpecSchema,
  SchedulerConfigSpecSchema,
  StaticPodSpecSchema,
  StaticPodStatusSpecSchema,
} from '../../gen/resource/k8s_pb.js';
import { staticPodStatus } from '../kubelet/mirror-pods.js';
import type { Boot } from '../machine/boot.js';
import type { Desired } from '../machine/components.js';
import { asFlags, STATIC_PODS, type StaticPodName } from '../machine/config.js';
import { staticPod } from '../machine/static-pods.js';
import { type Entry, encoded, type Kind } from './resource-kind.js';

/** In 1.13 each extra argument became a list of values. */
function extraArgsSpec(boot: Boot, { extraArgs }: Desired): object {
  if (!boot.runs('1.13.0')) return extraArgs;
  return Object.fromEntries(Object.entries(extraArgs).map(([flag, value]) => [flag, { values: [value].flat() }]));
}

function componentConfig(name: StaticPodName, proto: (desired: Desired) => () => Uint8Array) {
  return (boot: Boot): Entry[] => {
    const desired = boot.components.desired.get(name);
    if (!desired) return [];
    const { enabled, image, version } = desired;
    const spec = { ...(name !== 'kube-apiserver' && { enabled }), image, extraArgs: extraArgsSpec(boot, desired) };
    const ids = boot.runs('1.14.0') ? [`final-${name}`, name] : [name];
    return ids.map((id) => ({ id, version, spec, proto: proto(desired) }));
  };
}

function kubeletSpec({ machine, components }: Boot): Entry[] {
  const desired = components.desired.get('kubelet');
  if (!desired) return [];
  const { image, version } = desired;
  const args = asFlags({
    'bootstrap-kubeconfig': '/etc/kubernetes/bootstrap-kubeconfig',
    config: '/etc/kubernetes/kubelet.yaml',
    kubeconfig: '/etc/kubernetes/kubeconfig-kubelet',
    'node-ip': machine.address,
    ...desired.extraArgs,
    'hostname-override': machine.nodeName,
  });
  const config = {
    apiVersion: 'kubelet.config.k8s.io/v1beta1',
    kind: 'KubeletConfiguration',
    clusterDNS: ['10.96.0.10'],
    clusterDomain: 'cluster.local',
    ...desired.config,
  };
  const spec = { image, args, expectedNodename: machine.nodeName, config };
  return [
    { id: 'kubelet', version, spec, proto: encoded(KubeletSpecSpecSchema, { image, args, config: asStruct(config) }) },
  ];
}

export const kubernetesResources: Kind[] = [
  {
    type: 'Nodenames.kubernetes.talos.dev',
    namespace: 'k8s',
    columns: { Nodename: '{.nodename}' },
    list: ({ machine: { nodeName } }) => [
      {
        id: 'nodename',
        spec: { nodename: nodeName, hostnameVersion: '1', skipNodeRegistration: false },
        proto: encoded(NodenameSpecSchema, { nodename: nodeName }),
      },
    ],
  },
  {
    type: 'APIServerConfigs.kubernetes.talos.dev',
    namespace: 'controlplane',
    sensitiveSince: '1.13.0',
    list: componentConfig('kube-apiserver', ({ image }) => encoded(APIServerConfigSpecSchema, { image })),
  },
  {
    type: 'ControllerManagerConfigs.kubernetes.talos.dev',
    namespace: 'controlplane',
    list: componentConfig('kube-controller-manager', ({ enabled, image }) =>
      encoded(ControllerManagerConfigSpecSchema, { enabled, image }),
    ),
  },
  {
    type: 'SchedulerConfigs.kubernetes.talos.dev',
    namespace: 'controlplane',
    list: componentConfig('kube-scheduler', ({ enabled, image }) =>
      encoded(SchedulerConfigSpecSchema, { enabled, image }),
    ),
  },
  {
    type: 'StaticPods.kubernetes.talos.dev',
    namespace: 'k8s',
    list: ({ components }) =>
      STATIC_PODS.flatMap((id) => {
        const desired = components.desired.get(id);
        if (!desired?.enabled) return [];
        const pod = staticPod(id, desired);
        return [{ id, spec: pod, proto: encoded(StaticPodSpecSchema, { pod }) }];
      }),
  },
  {
    type: 'StaticPodStatuses.kubernetes.talos.dev',
    namespace: 'k8s',
    aliases: ['podstatus'],
    list: (boot) =>
      STATIC_PODS.flatMap((name) => {
        const running = boot.components.running.get(name);
        if (!running || running.state === 'stopped') return [];
        const { status } = staticPodStatus(boot, name, running);
        const proto = encoded(StaticPodStatusSpecSchema, { podStatus: asStruct(status) });
        return [{ id: `kube-system/${name}-${boot.machine.nodeName}`, spec: status, proto }];
      }),
  },
  { type: 'KubeletSpecs.kubernetes.talos.dev', namespace: 'k8s', sensitiveSince: '1.13.0', list: kubeletSpec },
  {
    type: 'Manifests.kubernetes.talos.dev',
    namespace: 'controlplane',
    list: ({ machine }) =>
      (machine.manifests?.current ?? []).map(({ id, objects }) => ({
        id,
        spec: objects,
        proto: encoded(ManifestSpecSchema, { items: objects.map((object) => ({ object: asStruct(object) })) }),
      })),
  },
];

function asStruct(object: object): JsonObject {
  return z.record(z.string(), z.json()).parse(object);
}
