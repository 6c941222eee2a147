import pMap from 'p-map';
import { z } from 'zod';
import { type Finding, Trouble } from '../api/finding.js';
import { type Plan, type PreflightScope, type Reboot, refOf } from '../api/plan.js';
import { kernelLogCommand, talosctl } from '../domain/commands.js';
import { MachineConfig, textOf } from '../domain/machine-config/documents.js';
import { installSectionOf } from '../domain/machine-config/images.js';
import { CLAIM_ANNOTATION, type Claim } from '../domain/node/claim.js';
import { type EtcdReading, etcdLeader } from '../domain/node/etcd.js';
import { type Observation, type ObservedNode, STATIC_PODS } from '../domain/observation.js';
import { readArguments } from '../domain/preflight/arguments.js';
import type { Request } from '../domain/request/request.js';
import { exposuresOf } from '../domain/risks/matching.js';
import { parseVersion } from '../domain/versions/version.js';
import type { Kubernetes } from '../kubernetes/client.js';
import { readProxy } from '../kubernetes/manifests-proxy.js';
import { type ClusterNode, claimOf, hasOurTaint, listNodes } from '../kubernetes/nodes.js';
import { MachineStatus, Nodename } from '../talos/resources.js';
import { fact } from '../talos/system.js';
import type { Cluster } from './clusters.js';
import { readEtcdMember } from './etcd.js';
import { hasPendingConfig } from './machine-config.js';
import { readConfiguredSystem } from './node.js';

/** Nodes read at once. It also bounds the number of machine configs in memory. */
const CONCURRENCY = 24;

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

/** What is read of each machine beyond what every plan needs. */
interface Depth {
  scope: PreflightScope;
  reboot: Reboot | undefined;
}

/** Reads every node. One that does not answer is noted as such. It throws only when Kubernetes cannot be read. */
export async function observe(cluster: Cluster, depth: Depth, hostNode: string | undefined): Promise<Reading> {
  const readAt = Date.now();
  const [{ nodes: clusterNodes }, pods, proxy] = await Promise.all([
    listNodes(cluster.kubernetes),
    listMirrorPods(cluster.kubernetes),
    readProxy(cluster.kubernetes),
  ]);
  // The nodes that may be down go first, so that their deadlines run while the others are read.
  const downFirst = clusterNodes.toSorted((a, b) => Number(a.ready) - Number(b.ready));
  const read = async (node: ClusterNode) => ({ node, told: await readMachine(cluster, node, depth).catch(asUnread) });
  const [answers, roleOf] = await Promise.all([
    pMap(downFirst, read, { concurrency: CONCURRENCY }),
    cluster.roles.known(),
  ]);

  const unreadableClaims: Finding[] = [];
  const nodes = answers.map(({ node, told }): ObservedNode => {
    const { name, address, createdAt, labels, annotations, ready, talos } = node;
    return {
      name,
      role: roleOf(node),
      address,
      createdAt,
      labels,
      annotations,
      ready,
      talos,
      kubelet: parseVersion(node.kubelet),
      pods: pods.get(name) ?? {},
      claim: readClaim(node, unreadableClaims),
      isTainted: hasOurTaint(node),
      ...told,
    };
  });
  nodes.sort((a, b) => (a.name < b.name ? -1 : 1));

  const controlPlanes = nodes.filter(({ role, answersAs }) => role === 'controlplane' && !answersAs);
  cluster.addControlPlanes(controlPlanes.flatMap(({ address }) => address || []));
  const etcd = await Promise.all(controlPlanes.map((node) => addEtcd(cluster, node)));
  const { name, id } = cluster;
  const observation = { cluster: name, clusterId: id, readAt, nodes, ...proxy, etcdLeader: etcdLeader(etcd), hostNode };
  return { observation, clusterNodes, etcd, unreadableClaims };
}

async function addEtcd(cluster: Cluster, node: ObservedNode): Promise<EtcdReading> {
  // A dead node has cost its deadline once already.
  if (node.unread?.reason === 'Unreachable') return { node: refOf(node) };
  const reading = await readEtcdMember(cluster, node);
  if (reading.view) node.etcd = { version: reading.view.version, storageVersion: reading.view.storageVersion };
  return reading;
}

async function readMachine(
  cluster: Cluster,
  node: ClusterNode,
  { scope, reboot }: Depth,
): Promise<Partial<ObservedNode>> {
  const machine = cluster.machine(node);
  // Asked alone, so that a dead node costs one call.
  const id = await machine.bootId();
  const [named, active] = await Promise.all([machine.get(Nodename, 'nodename'), machine.config('v1alpha1')]);
  if (!active) {
    const message = `${node.name} has not loaded its machine config.`;
    throw new Trouble('transient', { reason: 'Unreachable', message, commands: [kernelLogCommand(node.address)] });
  }
  if (named && named.nodename !== node.name) {
    const message = `The machine at ${node.address} calls itself ${named.nodename}, not ${node.name}.`;
    const unread: Finding = {
      reason: 'NodeRenamed',
      message,
      commands: [talosctl('See its name', node.address, 'get', 'nodename')],
    };
    return { answersAs: named.nodename, unread };
  }

  const config = new MachineConfig(active.text);
  const { stage, unmet } = await fact(machine, 'readiness', machine.get(MachineStatus, 'machine'));
  const facts = await cluster.boots.factsIn(machine, { id, stage });
  const { role } = facts;
  cluster.roles.note(node, role);
  const system = await readConfiguredSystem(machine, facts, config);
  return {
    talos: await fact(machine, 'version', parseVersion(facts.version)),
    role,
    bootId: CLAIM_ANNOTATION in node.annotations ? id : undefined,
    machine: {
      ...system,
      installSection: installSectionOf(config),
      etcdPin: textOf(config.at('cluster.etcd.image')),
      readiness: { stage, unmet },
      exposedTo: exposuresOf(role, { ...system, config }),
      bootedAt: reboot?.bootedBefore === undefined ? undefined : await fact(machine, 'uptime', machine.bootedAt()),
      hasPendingConfig:
        (scope === 'full' || reboot?.pendingOnly) && (await hasPendingConfig(machine, active, facts.version)),
      arguments: readArguments(config),
    },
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
