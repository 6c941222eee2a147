import { etcdStatusCommand } from '../commands.js';
import { versionOfImage } from '../installer/image-reference.js';
import type { ObservedNode } from '../observation.js';
import { builtInEtcd, etcdNeededFirst, etcdRange } from '../versions/etcd.js';
import { minorOf } from '../versions/version.js';
import type { ClusterModel, NodeModel } from './model.js';
import type { Obstacle } from './move.js';

/** A control plane's etcd, as the planner moves it along the path. A boot starts the pin, or else Talos' own. */
export interface EtcdModel {
  version: string;
  /** The oldest etcd that can open its data. */
  storageVersion: string;
  pin?: string;
}

/** For a member that does not answer, this is what its config and its Talos start. No gate opens until it answers. */
export function etcdOf({ role, talos, machine, etcd }: ObservedNode): EtcdModel | undefined {
  if (role !== 'controlplane' || !talos) return undefined;
  const pin = machine?.etcdPin && (versionOfImage(machine.etcdPin) ?? etcd?.version);
  const version = etcd ? etcd.version : (pin ?? builtInEtcd(talos));
  return version === undefined ? undefined : { version, storageVersion: etcd?.storageVersion ?? version, pin };
}

/** A node's etcd once it has booted a release of Talos. */
export function etcdAfter(talos: string, etcd: EtcdModel): EtcdModel {
  const version = etcd.pin ?? builtInEtcd(talos) ?? etcd.version;
  return { ...etcd, version, storageVersion: version };
}

/** What this etcd must run before the node may boot a release of Talos, if anything. */
export function neededBefore(talos: string, etcd: EtcdModel | undefined): string | undefined {
  return etcd && etcdNeededFirst(etcd.version, etcdAfter(talos, etcd).version);
}

export function etcdObstacles(steps: { model: NodeModel; version: string }[], { models }: ClusterModel): Obstacle[] {
  return steps.flatMap(({ model: { node, etcd }, version }) => {
    if (!etcd) return node.etcd ? [versionUnreadable(node)] : [];
    const next = etcdAfter(version, etcd).version;
    if (minorOf(next) < minorOf(etcd.storageVersion)) return [downgrade(node, etcd, version, next)];
    const { oldest, newest } = etcdRange(version);
    // A tag that is too old is a known risk, which a request may accept.
    const isUntagged = !versionOfImage(node.machine?.etcdPin ?? '');
    if (minorOf(next) > newest || (minorOf(next) < oldest && isUntagged)) return [unsupported(node, version, next)];
    return models.flatMap((peer) => tooOld(peer, next));
  });
}

function versionUnreadable({ name, address }: ObservedNode): Obstacle {
  const message = `The version of etcd on ${name} cannot be read, and a new Talos may change it.`;
  return { reason: 'FactUnreadable', message, node: name, commands: [etcdStatusCommand(address)], excused: false };
}

function downgrade({ name, address }: ObservedNode, etcd: EtcdModel, talos: string, next: string): Obstacle {
  const ways = [
    minorOf(etcd.version) <= etcdRange(talos).newest && `pin cluster.etcd.image to ${etcd.version}`,
    `take etcd back first with talosctl etcd downgrade, to 3.${minorOf(next)}`,
    'leave the control planes out with nodes.selector',
  ].filter(Boolean);
  const message =
    `Talos ${talos} would start etcd ${next} on ${name}, which cannot open the data of ${etcd.version}. ` +
    `Either ${ways.join(', or ')}.`;
  return { reason: 'EtcdDowngrade', message, node: name, commands: [etcdStatusCommand(address)], excused: false };
}

function unsupported({ name, address }: ObservedNode, talos: string, pin: string): Obstacle {
  const { oldest, newest } = etcdRange(talos);
  const move = minorOf(pin) > newest ? 'Take etcd back with talosctl etcd downgrade, and lower' : 'Raise';
  const message =
    `Talos ${talos} runs etcd 3.${oldest} to 3.${newest}, and cluster.etcd.image pins ${pin} on ${name}. ` +
    `${move} the pin first, or leave the control planes out with nodes.selector.`;
  return { reason: 'EtcdUnsupported', message, node: name, commands: [etcdStatusCommand(address)], excused: false };
}

/** One member that is too old holds back them all. */
function tooOld({ node: { name, address }, etcd, restraint }: NodeModel, next: string): Obstacle[] {
  const needed = etcd && etcdNeededFirst(etcd.version, next);
  if (!needed) return [];
  const wayOn = restraint ? 'Let the run upgrade that node too' : 'Pin cluster.etcd.image to that, and reboot the node';
  const message = `etcd ${next} needs every member on ${needed} or later first, and ${name} has ${etcd.version}. ${wayOn}.`;
  return [{ reason: 'EtcdTooOld', message, node: name, commands: [etcdStatusCommand(address)], excused: false }];
}
