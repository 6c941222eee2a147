import { type Finding, Trouble } from '../api/finding.js';
import type { NodeRef } from '../api/plan.js';
import { deleteNodeCommand } from '../domain/commands.js';
import { runningInstaller } from '../domain/installer/choice.js';
import { MachineConfig } from '../domain/machine-config/documents.js';
import { readImages } from '../domain/machine-config/images.js';
import { type ConfiguredSystem, configuredAnnotations, sealKeyIn } from '../domain/trust/annotations.js';
import { type ClusterNode, getNode } from '../kubernetes/nodes.js';
import { isUnreachable } from '../talos/errors.js';
import type { Machine } from '../talos/machine.js';
import { Nodename } from '../talos/resources.js';
import { type BootFacts, readSystem } from '../talos/system.js';
import type { Cluster } from './clusters.js';
import { activeConfig } from './machine-config.js';
import { sealerOf } from './seal.js';

/** Reads a Node afresh. What it means that one has left the cluster is for the workflow to say. */
export async function requireNode(cluster: Cluster, name: string): Promise<ClusterNode> {
  const node = await getNode(cluster.kubernetes, name);
  if (node) return node;
  throw new Trouble('needs-person', { reason: 'NodeRemoved', message: `${name} has left the cluster.`, node: name });
}

/** What a machine has booted, with what its config says now. `known` saves reading the boot's ID again. */
export async function readBooted(
  { boots }: Cluster,
  machine: Machine,
  known?: BootFacts,
): Promise<{ bootId: string; version: string; system: ConfiguredSystem; installer?: string }> {
  const facts = known ?? (await boots.facts(machine));
  const { bootId, version } = facts;
  const system = await readConfiguredSystem(machine, facts, new MachineConfig((await activeConfig(machine)).text));
  return { bootId, version, system, installer: runningInstaller(system, system.images.installer.image, version) };
}

export async function readConfiguredSystem(
  machine: Machine,
  facts: BootFacts,
  config: MachineConfig,
): Promise<ConfiguredSystem> {
  return {
    ...(await readSystem(machine, facts, config)),
    images: readImages(config),
    annotations: configuredAnnotations(config),
    sealOf: sealerOf(sealKeyIn(config)),
  };
}

/** A machine that came back under another name is known by that, once an operator has deleted its old Node. */
export async function nodeOrSuccessor(cluster: Cluster, ref: NodeRef): Promise<ClusterNode> {
  const node = await getNode(cluster.kubernetes, ref.name);
  if (node) return node;
  const named = await noticingRemoval(cluster, ref, () => cluster.machine(ref).get(Nodename, 'nodename'));
  return requireNode(cluster, named?.nodename ?? ref.name);
}

/** A machine that does not answer may have left the cluster, which is no reason to wait for it. */
export async function noticingRemoval<T>(cluster: Cluster, node: NodeRef, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    if (isUnreachable(error)) await requireNode(cluster, node.name);
    throw error;
  }
}

export function renamed({ name, address }: ClusterNode, nodename: string): Finding {
  return {
    reason: 'NodeRenamed',
    message: `The machine at ${address} is no longer ${name}: it registers as ${nodename}. Delete the old Node to go on.`,
    node: name,
    commands: [deleteNodeCommand(name)],
  };
}
