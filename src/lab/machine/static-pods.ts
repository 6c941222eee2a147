import type { Desired } from './components.js';
import { asFlags, type StaticPodName } from './config.js';

const OWN_ARGS: Record<StaticPodName, Record<string, string>> = {
  'kube-apiserver': {
    'allow-privileged': 'true',
    'anonymous-auth': 'false',
    'bind-address': '0.0.0.0',
    'client-ca-file': '/system/secrets/kubernetes/kube-apiserver/ca.crt',
    'enable-admission-plugins': 'NodeRestriction',
    'enable-bootstrap-token-auth': 'true',
    'etcd-servers': 'https://127.0.0.1:2379',
    profiling: 'false',
    'secure-port': '6443',
    'service-cluster-ip-range': '10.96.0.0/12',
  },
  'kube-controller-manager': {
    'allocate-node-cidrs': 'true',
    'bind-address': '127.0.0.1',
    'cluster-cidr': '10.244.0.0/16',
    controllers: '*,tokencleaner',
    kubeconfig: '/system/secrets/kubernetes/kube-controller-manager/kubeconfig',
    'leader-elect': 'true',
    profiling: 'false',
  },
  'kube-scheduler': {
    'bind-address': '127.0.0.1',
    config: '/system/config/kubernetes/kube-scheduler/scheduler-config.yaml',
    'leader-elect': 'true',
    profiling: 'false',
  },
};

/** The pod that Talos hands to the kubelet. It describes a real node's process, not the lab's. */
export function staticPod(name: StaticPodName, { image, extraArgs, version, fileVersion }: Desired) {
  const command = [`/usr/local/bin/${name}`, ...asFlags({ ...OWN_ARGS[name], ...extraArgs })];
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: {
      name,
      namespace: 'kube-system',
      labels: { 'k8s-app': name, component: name, tier: 'control-plane' },
      annotations: {
        'talos.dev/config-version': String(version),
        'talos.dev/secrets-version': '1',
        ...(fileVersion && { 'talos.dev/config-file-version': fileVersion }),
      },
    },
    spec: { containers: [{ name, image, command }], hostNetwork: true, tolerations: [{ operator: 'Exists' }] },
  };
}
