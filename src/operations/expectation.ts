import type { Component, Reboot } from '../api/plan.js';
import type { Intent, Part } from '../api/stages.js';
import { versionOfImage } from '../domain/installer/image-reference.js';
import { allowsStep, type Standing } from '../domain/node/expectation.js';
import type { RebootFacts } from '../domain/node/reboot.js';
import { type ClusterNode, withClaim } from '../kubernetes/nodes.js';
import type { Machine } from '../talos/machine.js';
import type { Cluster } from './clusters.js';
import { configuredImages, hasPendingConfig } from './machine-config.js';

/** What Talos says that a part is at. A component is at the version that the machine config gives it. */
export async function readStanding({ boots }: Cluster, machine: Machine, part: Part): Promise<Standing> {
  if (part !== 'talos') return componentStanding(machine, part);
  const { version, schematic } = await boots.facts(machine);
  return { version, schematic };
}

async function componentStanding(machine: Machine, part: Component): Promise<Standing> {
  const { image } = (await configuredImages(machine))[part];
  return { version: versionOfImage(image ?? ''), image };
}

export async function readRebootFacts(machine: Machine, reboot: Reboot | undefined): Promise<RebootFacts> {
  const [bootedAt, isPending] = await Promise.all([
    reboot?.bootedBefore === undefined ? undefined : machine.bootedAt(),
    reboot && hasPendingConfig(machine),
  ]);
  return { bootedAt, hasPendingConfig: isPending };
}

/** Reads a machine, and says whether it and its Node are still what a step was planned for. */
export async function readsAsPlanned(cluster: Cluster, node: ClusterNode, intent: Intent): Promise<boolean> {
  const machine = cluster.machine(node);
  const { version, schematic, role, bootId } = await cluster.boots.facts(machine);
  const standing = intent.part === 'talos' ? { version, schematic } : await componentStanding(machine, intent.part);
  const facts = await readRebootFacts(machine, intent.reboot);
  return allowsStep(intent, withClaim(node), { ...standing, ...facts, role, bootId });
}
