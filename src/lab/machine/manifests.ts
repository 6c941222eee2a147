import { parseAllDocuments } from 'yaml';
import { z } from 'zod';
import { defaultCoreDns } from '../releases.js';
import type { Boot } from './boot.js';
import { asFlags } from './config.js';

const objectSchema = z
  .object({
    apiVersion: z.string(),
    kind: z.string(),
    metadata: z.object({ name: z.string(), namespace: z.string().optional() }).catchall(z.json()),
  })
  .catchall(z.json());

export type ManifestObject = z.infer<typeof objectSchema>;
export interface Manifest {
  id: string;
  objects: ManifestObject[];
}

const RBAC = 'rbac.authorization.k8s.io';
const SYSTEM = 'kube-system';

function binding(name: string, role: string, subject: object) {
  const roleRef = { apiGroup: RBAC, kind: 'ClusterRole', name: role };
  return { apiVersion: `${RBAC}/v1`, kind: 'ClusterRoleBinding', metadata: { name }, roleRef, subjects: [subject] };
}

function groupBinding(name: string, role: string, group: string) {
  return binding(name, role, { apiGroup: RBAC, kind: 'Group', name: group });
}

function inSystem(apiVersion: string, kind: string, name: string, labels?: object) {
  return { apiVersion, kind, metadata: { name, namespace: SYSTEM, ...(labels && { labels }) } };
}

function bootstrapToken(token: string) {
  const [id, secret] = token.split('.');
  return {
    ...inSystem('v1', 'Secret', `bootstrap-token-${id}`),
    type: 'bootstrap.kubernetes.io/token',
    stringData: {
      'token-id': id,
      'token-secret': secret,
      'usage-bootstrap-authentication': 'true',
      'auth-extra-groups': 'system:bootstrappers:nodes',
    },
  };
}

function kubeProxy(image: string, flags: string[]) {
  const name = 'kube-proxy';
  const labels = { 'k8s-app': name, tier: 'node' };
  const command = ['/usr/local/bin/kube-proxy', '--cluster-cidr=10.244.0.0/16', ...flags];
  const pod = {
    containers: [{ name, image, command, securityContext: { privileged: true } }],
    hostNetwork: true,
    priorityClassName: 'system-cluster-critical',
    serviceAccountName: name,
    tolerations: ['NoSchedule', 'NoExecute'].map((effect) => ({ effect, operator: 'Exists' })),
  };
  return [
    {
      ...inSystem('apps/v1', 'DaemonSet', name, labels),
      spec: {
        selector: { matchLabels: labels },
        template: { metadata: { labels }, spec: pod },
        updateStrategy: { type: 'RollingUpdate', rollingUpdate: { maxUnavailable: 1 } },
      },
    },
    inSystem('v1', 'ServiceAccount', name),
    binding(name, 'system:node-proxier', { kind: 'ServiceAccount', name, namespace: SYSTEM }),
  ];
}

const DNS_LABELS = { 'k8s-app': 'kube-dns' };

function coreDns(image: string) {
  const name = 'coredns';
  const pod = {
    containers: [{ name, image, args: ['-conf', '/etc/coredns/Corefile'] }],
    priorityClassName: 'system-cluster-critical',
    serviceAccountName: name,
    tolerations: [{ key: 'node-role.kubernetes.io/control-plane', operator: 'Exists', effect: 'NoSchedule' }],
  };
  return [
    inSystem('v1', 'ServiceAccount', name),
    binding('system:coredns', 'system:coredns', { kind: 'ServiceAccount', name, namespace: SYSTEM }),
    {
      apiVersion: `${RBAC}/v1`,
      kind: 'ClusterRole',
      metadata: { name: 'system:coredns' },
      rules: [
        { apiGroups: [''], resources: ['endpoints', 'services', 'pods', 'namespaces'], verbs: ['list', 'watch'] },
      ],
    },
    { ...inSystem('v1', 'ConfigMap', name), data: { Corefile: '.:53 {\n    kubernetes cluster.local\n}\n' } },
    {
      ...inSystem('apps/v1', 'Deployment', name, DNS_LABELS),
      spec: {
        replicas: 2,
        selector: { matchLabels: DNS_LABELS },
        strategy: { type: 'RollingUpdate', rollingUpdate: { maxUnavailable: 1 } },
        template: { metadata: { labels: DNS_LABELS }, spec: pod },
      },
    },
  ];
}

const DNS_SERVICE = {
  ...inSystem('v1', 'Service', 'kube-dns', DNS_LABELS),
  spec: {
    clusterIP: '10.96.0.10',
    selector: DNS_LABELS,
    ports: [
      { name: 'dns', port: 53, protocol: 'UDP', targetPort: 53 },
      { name: 'dns-tcp', port: 53, protocol: 'TCP', targetPort: 53 },
    ],
  },
};

/** The bootstrap manifests, as this control plane renders them from its own config and its own release of Talos. */
export function renderManifests({ config, system, machine }: Boot): Manifest[] {
  const { coreDNS, inlineManifests } = config.classic.cluster;
  const proxy = config.settings('kube-proxy', system.talos);
  const approver = 'system:certificates.k8s.io:certificatesigningrequests';
  const joining = 'system:bootstrappers:nodes';
  const builtIn: Record<string, unknown[]> = {
    '00-kubelet-bootstrapping-token': [bootstrapToken(machine.cluster.secrets.clusterToken)],
    '01-csr-approver-role-binding': [
      groupBinding('system-bootstrap-approve-node-client-csr', `${approver}:nodeclient`, joining),
    ],
    '01-csr-node-bootstrap': [groupBinding('system-bootstrap-node-bootstrapper', 'system:node-bootstrapper', joining)],
    '01-csr-renewal-role-binding': [
      groupBinding('system-bootstrap-node-renewal', `${approver}:selfnodeclient`, 'system:nodes'),
    ],
    ...(proxy.enabled && { '10-kube-proxy': kubeProxy(proxy.image, asFlags(proxy.extraArgs)) }),
    ...(!coreDNS?.disabled && {
      '11-core-dns': coreDns(coreDNS?.image ?? `registry.k8s.io/coredns/coredns:${defaultCoreDns(system.talos)}`),
      '11-core-dns-svc': [DNS_SERVICE],
    }),
  };
  const inline = (inlineManifests ?? []).map(({ name, contents }) => ({
    id: `99-${name}`,
    objects: parseAllDocuments(contents).flatMap((document) => objectSchema.safeParse(document.toJS()).data ?? []),
  }));
  const own = Object.entries(builtIn).map(([id, objects]) => ({ id, objects: z.array(objectSchema).parse(objects) }));
  return [...own, ...inline];
}
