import { type Document, isMap, parseDocument, stringify } from 'yaml';
import { z } from 'zod';
import type { Cluster } from '../cluster.js';
import { base64, inTalosForm, type KeyPair } from '../pki.js';
import { atLeast } from '../releases.js';
import { LabInputError, type NodeSpec } from '../scenario.js';
import { CLUSTER_NAME } from '../secrets.js';
import { COMPONENTS, InvalidConfig, MachineConfig, PLACES, stockImage } from './config.js';
import { checkConfig } from './validation.js';

const STYLE = { indent: 4, lineWidth: 0 };
const mapping = z.record(z.string(), z.unknown());

function classicDocument(node: NodeSpec, installer: string, { secrets, scenario, balancer }: Cluster): string {
  const isControlPlane = node.role === 'controlplane';
  const authority = (pair: KeyPair) => {
    const { crt, key } = inTalosForm(pair);
    return `crt: ${crt}\n        key: ${isControlPlane ? key : '""'}`;
  };
  const hasWorkers = scenario.nodes.some(({ role }) => role === 'worker');
  const everyNode = `version: v1alpha1 # The schema of this document.
debug: false
persist: true
# What is particular to this machine.
machine:
    type: ${node.role}
    token: "${secrets.machineToken}" # Lets the machine ask for its certificate.
    # The authority behind the Talos API.
    ca:
        ${authority(secrets.talos.pair)}
    certSANs: []
    kubelet:
        image: ${stockImage('kubelet', scenario.kubernetes)} # Without this key, Talos picks the version.
        defaultRuntimeSeccompProfileEnabled: true
        disableManifestsDirectory: true
    network:
        hostname: "${node.hostname}"
    # Read at the first install only. No upgrade changes it.
    install:
        disk: /dev/sda
        image: ${installer}
        wipe: false
    features:
        diskQuotaSupport: true
        kubePrism:
            enabled: true
            port: 7445
# What all machines of the cluster share.
cluster:
    id: ${secrets.clusterId}
    secret: ${secrets.clusterSecret}
    controlPlane:
        endpoint: ${balancer.url} # The load balancer.
    clusterName: ${CLUSTER_NAME}
    network:
        cni:
            name: none
        dnsDomain: cluster.local
        podSubnets:
            - 10.244.0.0/16
        serviceSubnets:
            - 10.96.0.0/12
    token: "${secrets.clusterToken}" # Lets a kubelet join.
    ca:
        ${authority(secrets.kubernetes.pair)}
    discovery:
        enabled: true
`;
  if (!isControlPlane) return everyNode;
  return `${everyNode}    secretboxEncryptionSecret: ${secrets.encryptionSecret}
    aggregatorCA:
        ${authority(secrets.aggregator.pair)}
    serviceAccount:
        key: ${base64(secrets.serviceAccountKey)}
    apiServer:
        image: ${stockImage('kube-apiserver', scenario.kubernetes)} # Changing it restarts the static pod.
        certSANs:
            - ${balancer.address}
    controllerManager:
        image: ${stockImage('kube-controller-manager', scenario.kubernetes)}
    proxy:
        image: ${stockImage('kube-proxy', scenario.kubernetes)} # Takes effect when the manifests are synced.
    scheduler:
        image: ${stockImage('kube-scheduler', scenario.kubernetes)}
    etcd:
        ca:
            ${authority(secrets.etcd.pair).replace('\n', '\n    ')}
    allowSchedulingOnControlPlanes: ${!hasWorkers}
`;
}

/** A JSON Merge Patch that keeps the document's comments. */
function merge(document: Document, patch: Record<string, unknown>, at: string[] = []): void {
  for (const [key, value] of Object.entries(patch)) {
    const path = [...at, key];
    const nested = mapping.safeParse(value).data;
    if (value === null) document.deleteIn(path);
    else if (!nested) document.setIn(path, document.createNode(value));
    else {
      if (!isMap(document.getIn(path))) document.setIn(path, document.createNode({}));
      merge(document, nested, path);
    }
  }
}

/** Moves the sections that Talos 1.14 keeps in documents of their own. */
function splitOff(classic: Document, installer: string, kubernetes: string): object[] {
  classic.deleteIn(['machine', 'install']);
  const install = {
    kind: 'UnattendedInstallConfig',
    installer: { image: installer },
    provisioning: { diskSelector: { match: 'disk.dev_path == "/dev/sda"' }, wipe: false },
  };
  const components = COMPONENTS.filter((component) => classic.deleteIn(PLACES[component].path)).map((component) => ({
    kind: PLACES[component].kind,
    image: stockImage(component, kubernetes),
  }));
  return [install, ...components];
}

function edited(text: string, node: NodeSpec, installer: string, kubernetes: string): string {
  const format = node.configFormat ?? (atLeast(node.talos, '1.14.0') ? 'documents' : 'classic');
  const hasEdits = [node.labels, node.configPatch, node.configDocuments].some((edit) => Object.keys(edit).length > 0);
  if (format === 'classic' && node.hostname === node.name && !hasEdits) return text;

  const classic = parseDocument(text);
  if (node.hostname !== node.name) {
    merge(classic, { machine: { kubelet: { extraArgs: { 'hostname-override': node.name } } } });
  }
  const given = new Set(node.configDocuments.map(({ kind }) => kind));
  if (given.has('KubeNodeConfig')) classic.deleteIn(['cluster', 'allowSchedulingOnControlPlanes']);
  if (Object.keys(node.labels).length > 0) merge(classic, { machine: { nodeLabels: node.labels } });
  if (given.has('UnattendedInstallConfig')) classic.deleteIn(['machine', 'install']);
  const own = format === 'documents' ? splitOff(classic, installer, kubernetes) : [];
  merge(classic, node.configPatch);
  const others = [...own.filter((document) => !given.has(mapping.parse(document).kind)), ...node.configDocuments];
  const rest = others.map((document) => stringify({ apiVersion: 'v1alpha1', ...document }, STYLE));
  return [classic.toString(STYLE), ...rest].join('---\n');
}

/** The config that a machine was installed with. */
export function firstConfig(node: NodeSpec, installer: string, cluster: Cluster): MachineConfig {
  const text = edited(classicDocument(node, installer, cluster), node, installer, cluster.scenario.kubernetes);
  try {
    const config = new MachineConfig(text);
    checkConfig(config, node.talos);
    return config;
  } catch (error) {
    if (!(error instanceof InvalidConfig)) throw error;
    throw new LabInputError(`the machine config of ${node.name} is not valid: ${error.message.trim()}`);
  }
}
