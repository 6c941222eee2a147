import { kubernetesRange, newestPatch } from '../compatibility.js';
import type { Finding } from '../finding.js';
import { type InstallerWish, wantedSchematic } from '../installer.js';
import { EMPTY_SCHEMATIC } from '../installer-names.js';
import type { TalosStep } from '../plan.js';
import type { Request } from '../request.js';
import { compareVersions, minorOf, newestOf, oldestOf } from '../version.js';
import { etcdAfter, etcdObstacles, neededBefore } from './etcd-path.js';
import { controlPlaneVersions, type Fleet, isSkipped, type Member } from './fleet.js';
import { LIST_NODES, type Move, type Obstacle } from './move.js';
import { roleFirst } from './order.js';
import { exposuresOn } from './risks.js';
import { nextStop, patchFor, type Route } from './stops.js';
import { forEachGroup } from './wording.js';

export type TalosRequest = NonNullable<Request['talos']>;

interface Step {
  member: Member;
  version: string;
  /** The `to` of the stage that it belongs in. */
  stage: string;
  /** The step is there only to bring etcd to this version. */
  forEtcd?: string;
}

export function talosGoal({ overrides }: Member, talos: TalosRequest): string {
  return overrides.pin?.version ?? talos.version;
}

export function wishOf({ overrides }: Member, request: TalosRequest): InstallerWish {
  return { request, overrides };
}

export function hasTalosWork(member: Member, talos: TalosRequest): boolean {
  if (member.talos !== talosGoal(member, talos)) return true;
  const wanted = wantedSchematic(wishOf(member, talos));
  const isBare = member.node.machine?.extensions.length === 0;
  return wanted !== undefined && wanted !== (member.schematic ?? (isBare ? EMPTY_SCHEMATIC : undefined));
}

/** A control plane that was given up on while it is down. No other may reboot, and no hop can be completed. */
export function lostControlPlane({ members }: Fleet): Member | undefined {
  return members.find((member) => member.node.role === 'controlplane' && isSkipped(member) && !member.node.machine);
}

/** The next Talos stage. Its steps have no installers yet. */
export function nextTalosMove(fleet: Fleet, request: Request): Move | undefined {
  const { talos } = request;
  if (!talos) return undefined;
  const isFrozen = lostControlPlane(fleet) !== undefined;
  const pending = fleet.members
    .filter((member) => !member.restraint && !(isFrozen && member.node.role === 'controlplane'))
    .flatMap((member) => stepOf(member, talos) ?? []);
  const to = pending.reduce<Step | undefined>((a, b) => (a && precedes(a, b, talos.version) ? a : b), undefined)?.stage;
  if (!to) return undefined;

  const steps = pending.filter(({ stage }) => stage === to);
  const nodes = steps.map(({ member: { node }, version }): TalosStep => {
    return { name: node.name, role: node.role, address: node.address, version };
  });
  const first = request.nodes.order === 'workers-first' ? 'worker' : 'controlplane';
  return {
    stage: { kind: 'talos', to, nodes: roleFirst(first, nodes) },
    obstacles: [...obstaclesTo(steps, fleet, talos), ...etcdObstacles(steps, fleet)],
    warnings: etcdStops(steps, to),
    apply() {
      for (const { member, version } of steps) {
        member.talos = version;
        member.isInstalled = true;
        member.etcd &&= etcdAfter(version, member.etcd);
        member.schematic = wantedSchematic(wishOf(member, talos)) ?? member.schematic;
      }
    },
  };
}

function stepOf(member: Member, talos: TalosRequest): Step | undefined {
  if (!member.talos || !hasTalosWork(member, talos)) return undefined;
  const goal = talosGoal(member, talos);
  const risksOn = (version: string) => exposuresOn(version, member).filter(({ isCertain }) => isCertain).length;
  const route: Route = { product: 'talos', goal, via: talos.via, shared: talos.version, risksOn };
  const version = nextStop(member.talos, route);

  const forEtcd = neededBefore(version, member.etcd);
  if (forEtcd && member.etcd) {
    const stop = patchFor(minorOf(member.talos), { ...route, shared: undefined });
    const helps = !neededBefore(stop, member.etcd) && !neededBefore(version, etcdAfter(stop, member.etcd));
    if (helps && compareVersions(stop, member.talos) > 0) return { member, version: stop, stage: stop, forEtcd };
  }
  const isPinnedNearby = version === goal && minorOf(goal) === minorOf(talos.version);
  return { member, version, stage: isPinnedNearby ? talos.version : version };
}

function etcdStops(steps: Step[], to: string): Finding[] {
  return forEachGroup(
    steps.flatMap(({ member, forEtcd }) => (forEtcd ? [[member.node.name, forEtcd] as const] : [])),
    (names, needed) => ({
      reason: 'EtcdStop',
      message: `The path stops at Talos ${to} for ${names}, because etcd must run ${needed} or later before its next minor.`,
    }),
  );
}

/** Nodes gather on the target, the farthest first. Only then do pinned nodes go on past it. */
function precedes(a: Step, b: Step, target: string): boolean {
  const isDown = ({ member, version }: Step) => compareVersions(version, member.talos ?? version) < 0;
  const phase = (step: Step) => {
    const side = compareVersions(step.stage, target) * (isDown(step) ? -1 : 1);
    return side === 0 ? 0 : side * 2 + (isDown(step) ? 1 : 0);
  };
  if (phase(a) !== phase(b)) return phase(a) < phase(b);
  return compareVersions(a.stage, b.stage) * (isDown(a) ? -1 : 1) <= 0;
}

/** A node's Talos must support its own kubelet, and the control plane that it works with. */
function obstaclesTo(steps: Step[], fleet: Fleet, talos: TalosRequest): Obstacle[] {
  const controlPlane = [...new Set(controlPlaneVersions(fleet))];
  const obstacles = steps.flatMap(({ member, version }) => {
    const goal = talosGoal(member, talos);
    const { name } = member.node;
    const kubelet = member.parts.flatMap((part) => (part.component === 'kubelet' ? [part.version, part.running] : []));
    const shared = unsupported(version, goal, controlPlane, 'the control plane');
    if (shared) return [member.overrides.pin ? { ...shared, node: name } : shared];
    const own = unsupported(version, goal, kubelet, `the kubelet on ${name}`);
    return own ? [{ ...own, node: name }] : [];
  });
  return [...new Map(obstacles.map((obstacle) => [obstacle.message + obstacle.node, obstacle])).values()];
}

function unsupported(version: string, goal: string, running: string[], what: string): Obstacle | undefined {
  const { oldest, newest } = kubernetesRange(minorOf(version));
  const [low, high] = [oldestOf(running), newestOf(running)];
  const about = { remedy: LIST_NODES, excused: false };
  if (high && minorOf(high) > newest) {
    const message = `Talos ${version} runs Kubernetes 1.${newest} at most, and ${what} is at ${high}.`;
    return { ...about, reason: 'KubernetesTooNew', message };
  }
  if (!low || minorOf(low) >= oldest) return undefined;
  const needed = kubernetesRange(minorOf(goal)).oldest;
  const message =
    `Talos ${goal} needs Kubernetes 1.${needed} or newer, and ${what} stays at ${low}. ` +
    `Ask for kubernetes ${newestPatch('kubernetes', needed) ?? `v1.${needed}.0`} or newer in the same request.`;
  return { ...about, reason: 'KubernetesTooOld', message, wantsHop: true };
}
