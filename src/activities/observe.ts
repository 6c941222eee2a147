import pMap from 'p-map';
import { z } from 'zod';
import type { Claim } from '../domain/claim.js';
import { type EtcdReading, etcdLeader } from '../domain/etcd.js';
import { type Finding, Trouble } from '../domain/finding.js';
import { readImages } from '../domain/machine-config.js';
import { type Observation, type ObservedNode, STATIC_PODS, type System } from '../domain/observation.js';
import type { Plan, PreflightScope } from '../domain/plan.js';
import { refOf } from '../domain/plan.js';
import { readArguments } from '../domain/preflight/arguments.js';
import type { Request } from '../domain/request.js';
import { parseVersion } from '../domain/version.js';
import type { Kubernetes } from '../kubernetes/client.js';
import { unlessAbsent } from '../kubernetes/errors.js';
import { type ClusterNode, claimOf, listNodes } from '../kubernetes/nodes.js';
import type { Machine } from '../talos/machine.js';
import { Extension, Nodename, SecurityState } from '../talos/resources.js';
import type { Cluster } from './clusters.js';
import { readEtcdMembers } from './etcd.js';
import { hasPendingConfig } from './machine-config.js';

/** Nodes read at once. It also bounds the number of machine configs in memory. */
const CONCURRENCY = 24;

/** Talos lists these among the extensions, though they are only notes on the image. */
const NOT_EXTENSIONS = new Set(['schematic', 'modules.dep', 'embedded-config']);

/** An observation, and what preflight needs beside it. */
export interface Reading {
  observation: Observation;
  clusterNodes: ClusterNode[];
  etcd: EtcdReading[];
  unreadableClaims: Finding[];
}

/** What preflight is given. */
export interface Subject {
  cluster: Cluster;
  reading: Reading;
  plan: Plan;
  request: Request;
}

/** Reads every node. One that does not answer is noted as such. It throws only when Kubernetes cannot be read. */
export async function observe(cluster: Cluster, scope: PreflightScope, hostNode: string | undefined): Promise<Reading> {
  const [{ nodes: clusterNodes }, pods, proxyImage] = await Promise.all([
    listNodes(cluster.kubernetes),
    listMirrorPods(cluster.kubernetes),
    readProxyImage(cluster.kubernetes),
  ]);
  const controlPlanes = clusterNodes.filter(({ role }) => role === 'controlplane');
  cluster.addControlPlanes(controlPlanes.flatMap(({ address }) => address || []));
  const unreadableClaims: Finding[] = [];

  const observeNode = async (node: ClusterNode): Promise<ObservedNode> => {
    const { name, createdAt, labels, annotations, ready } = node;
    return {
      ...refOf(node),
      createdAt,
      labels,
      annotations,
      ready,
      talos: parseVersion(/^Talos \((.+)\)$/.exec(node.osImage)?.[1] ?? ''),
      kubelet: parseVersion(node.kubelet),
      pods: pods.get(name) ?? {},
      claim: readClaim(node, unreadableClaims),
      ...(await readMachine(cluster, node, scope).catch(asUnread)),
    };
  };
  // The nodes that may be down go first, so that their deadlines run while the others are read.
  const downFirst = clusterNodes.toSorted((a, b) => Number(a.ready) - Number(b.ready));
  const [nodes, etcd] = await Promise.all([
    pMap(downFirst, observeNode, { concurrency: CONCURRENCY }),
    readEtcdMembers(cluster, controlPlanes),
  ]);
  nodes.sort((a, b) => (a.name < b.name ? -1 : 1));

  const { name, id } = cluster;
  const renamed = new Set(nodes.filter(({ answersAs }) => answersAs).map((node) => node.name));
  const members = etcd.filter(({ node }) => !renamed.has(node.name));
  const observation = { cluster: name, clusterId: id, nodes, proxyImage, etcdLeader: etcdLeader(members), hostNode };
  return { observation, clusterNodes, etcd: members, unreadableClaims };
}

async function readMachine(cluster: Cluster, node: ClusterNode, scope: PreflightScope): Promise<Partial<ObservedNode>> {
  const machine = cluster.machine(node);
  // Asked alone, so that a dead node costs one call.
  const { version, platform } = await machine.identify();
  const talos = parseVersion(version);
  const [system, named, config] = await Promise.all([
    readSystem(machine, platform),
    machine.get(Nodename, 'nodename'),
    machine.config('v1alpha1'),
  ]);
  if (!talos || !system || !config) {
    const remedy = `talosctl -n ${node.address} dmesg`;
    throw new Trouble('transient', {
      reason: 'Unreachable',
      message: `${node.name} has not finished booting.`,
      remedy,
    });
  }
  if (named && named.nodename !== node.name) {
    const message = `The machine at ${node.address} calls itself ${named.nodename}, not ${node.name}.`;
    const unread = { reason: 'NodeRenamed', message, remedy: `talosctl -n ${node.address} get nodename` };
    return { answersAs: named.nodename, unread };
  }
  return {
    talos,
    machine: {
      ...system,
      images: readImages(config.text),
      hasPendingConfig: scope === 'full' && (await hasPendingConfig(machine, config)),
      arguments: scope === 'path' ? undefined : readArguments(config.text),
    },
  };
}

async function readSystem(machine: Machine, platform: string): Promise<System | undefined> {
  const [statuses, security] = await Promise.all([
    machine.list(Extension),
    machine.get(SecurityState, 'securitystate'),
  ]);
  // Guessing either of these could cost the node its platform or its Secure Boot.
  if (!platform || !security) return undefined;
  const extensions = statuses.map(({ spec }) => spec.metadata);
  const schematic = extensions.find(({ name }) => name === 'schematic');
  return {
    platform,
    secureBoot: security.secureBoot,
    schematic: schematic?.version,
    factory: /\(https?:\/\/([^/)]+)[^)]*\)$/.exec(schematic?.author ?? '')?.[1],
    extensions: extensions.map(({ name }) => name).filter((name) => !NOT_EXTENSIONS.has(name)),
  };
}

function asUnread(error: unknown): Pick<ObservedNode, 'unread'> {
  if (error instanceof Trouble) return { unread: error.finding };
  throw error;
}

function readClaim(node: ClusterNode, unreadable: Finding[]): Claim | undefined {
  try {
    return claimOf(node);
  } catch (error) {
    if (!(error instanceof Trouble)) throw error;
    unreadable.push(error.finding);
    return undefined;
  }
}

const containers = z.array(z.object({ name: z.string(), image: z.string() }));

const podList = z.object({
  items: z.array(
    z.object({
      metadata: z.object({ name: z.string(), deletionTimestamp: z.string().optional() }),
      spec: z.object({ nodeName: z.string().default(''), containers }),
      status: z.object({ conditions: z.array(z.object({ type: z.string(), status: z.string() })).default([]) }),
    }),
  ),
});

async function listMirrorPods(kubernetes: Kubernetes): Promise<Map<string, ObservedNode['pods']>> {
  const query = { labelSelector: `k8s-app in (${STATIC_PODS.join()})` };
  const { items } = podList.parse(await kubernetes.json('GET', '/api/v1/namespaces/kube-system/pods', { query }));
  const byNode = new Map<string, ObservedNode['pods']>();
  for (const { metadata, spec, status } of items) {
    const component = STATIC_PODS.find((name) => metadata.name === `${name}-${spec.nodeName}`);
    const image = spec.containers.find(({ name }) => name === component)?.image;
    if (!component || !image) continue;
    const isReady = status.conditions.some((condition) => condition.type === 'Ready' && condition.status === 'True');
    const pod = { image, ready: isReady && !metadata.deletionTimestamp };
    byNode.set(spec.nodeName, { ...byNode.get(spec.nodeName), [component]: pod });
  }
  return byNode;
}

async function readProxyImage({ apps }: Kubernetes): Promise<string | undefined> {
  const daemonSet = await unlessAbsent(apps.readNamespacedDaemonSet({ namespace: 'kube-system', name: 'kube-proxy' }));
  return daemonSet?.spec?.template.spec?.containers.find(({ name }) => name === 'kube-proxy')?.image;
}
