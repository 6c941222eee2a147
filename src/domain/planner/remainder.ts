import type { Finding } from '../finding.js';
import type { ObservedNode } from '../observation.js';
import { dropAnnotationCommand, HOLD_ANNOTATION } from '../overrides.js';
import type { Request } from '../request.js';
import { compareVersions } from '../version.js';
import type { Fleet, Member, Restraint } from './fleet.js';
import { type Course, isBehind } from './kubernetes-hop.js';
import { LIST_NODES } from './move.js';
import { hasTalosWork, lostControlPlane } from './talos-stage.js';
import { someOf } from './wording.js';

const RESTRAINTS: Record<Restraint, { reason: string; cause: string }> = {
  skipped: { reason: 'Skipped', cause: 'Skipped' },
  'joined-late': { reason: 'JoinedLate', cause: 'Joined too late for this run' },
  'not-selected': { reason: 'NotSelected', cause: 'Not matched by nodes.selector' },
  held: { reason: 'Held', cause: `Held by the annotation ${HOLD_ANNOTATION}` },
  'not-talos': { reason: 'NotTalos', cause: 'Not known to run Talos' },
};

/** Who is still behind at the end of the path, and why. */
export function remainderOf(fleet: Fleet, request: Request, course: Course | undefined) {
  const { talos } = request;
  const isPinnedBelow = ({ talos: version }: Member) =>
    talos !== undefined && version !== undefined && compareVersions(version, talos.version) < 0;
  const owesProxy = course?.sync === true && (fleet.proxy ?? course.goal) !== course.goal;
  const behind = fleet.members.filter(
    (member) =>
      (talos && (hasTalosWork(member, talos) || isPinnedBelow(member))) ||
      (course && (!member.node.kubelet || member.parts.some((part) => isBehind(part, course)))) ||
      (owesProxy && member.node.role === 'controlplane'),
  );

  const warnings = Object.entries(RESTRAINTS).flatMap(([restraint, { reason, cause }]): Finding[] => {
    const names = behind.filter((member) => member.restraint === restraint).map(({ node }) => node.name);
    const [first] = names;
    if (first === undefined) return [];
    const remedy = restraint === 'held' ? dropAnnotationCommand(first, HOLD_ANNOTATION) : LIST_NODES;
    const message = `${cause}, and so left behind: ${someOf(names)}.`;
    return [{ reason, message, ...(names.length === 1 && { node: first }), remedy }];
  });
  const isGhostBehind = (node: ObservedNode) =>
    (talos && node.talos !== talos.version) || (course && node.kubelet !== course.goal);
  return {
    leftBehind: [...behind.map(({ node }) => node), ...fleet.ghosts.filter(isGhostBehind)].map(({ name }) => name),
    warnings: [...warnings, ...frozen(fleet, request), ...fleet.ghosts.map(ghost), ...pins(fleet, request)],
  };
}

function frozen(fleet: Fleet, { talos }: Request): Finding[] {
  const lost = lostControlPlane(fleet)?.node;
  const names = fleet.members
    .filter(
      (member) => member.node.role === 'controlplane' && !member.restraint && talos && hasTalosWork(member, talos),
    )
    .map(({ node }) => node.name);
  if (!lost || names.length === 0) return [];
  const message = `${lost.name} is skipped and cannot be reached, so etcd cannot spare ${someOf(names)} for a reboot.`;
  return [{ reason: 'ControlPlaneLost', message, node: lost.name, remedy: `talosctl -n ${lost.address} version` }];
}

function ghost({ name, address, answersAs }: ObservedNode): Finding {
  return {
    reason: 'NodeRenamed',
    message: `The machine at ${address} is now the Node ${answersAs}, so the Node ${name} is left out.`,
    node: name,
    remedy: `kubectl delete node ${name}`,
  };
}

function pins({ members }: Fleet, { talos }: Request): Finding[] {
  return members.flatMap(({ node: { name }, overrides: { pin }, restraint }) => {
    if (!talos || !pin || restraint || pin.version === talos.version) return [];
    const message = `${name} is pinned to Talos ${pin.version} by the annotation ${pin.annotation}.`;
    return [{ reason: 'Pinned', message, node: name, remedy: dropAnnotationCommand(name, pin.annotation) }];
  });
}
