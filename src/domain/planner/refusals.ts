import { isCommitted } from '../claim.js';
import { OLDEST_TALOS_MINOR } from '../compatibility.js';
import type { Finding } from '../finding.js';
import type { Stage } from '../plan.js';
import type { Request } from '../request.js';
import { compareVersions, majorOf, minorOf, newestOf } from '../version.js';
import { type Fleet, type Member, movableParts } from './fleet.js';
import { headOf } from './kubernetes-hop.js';
import { LIST_NODES } from './move.js';
import { hasTalosWork, talosGoal } from './talos-stage.js';

/** A target farther than this from what runs is a slip of the finger. */
const MAX_MINORS = 12;

/** Targets to which no path is sought at all. */
export function unreachableTargets(fleet: Fleet, { talos, kubernetes }: Request): Finding[] {
  const problems: Finding[] = [];
  const refuse = (reason: string, message: string, node?: string) =>
    problems.push({ reason, message, ...(node && { node }), remedy: LIST_NODES });
  const isFar = (from: string, to: string) =>
    majorOf(from) !== majorOf(to) || Math.abs(minorOf(to) - minorOf(from)) > MAX_MINORS;

  for (const member of fleet.members) {
    if (!talos || !member.talos || member.restraint || !hasTalosWork(member, talos)) continue;
    const { name, machine } = member.node;
    const goal = talosGoal(member, talos);
    const blame = member.overrides.pin && name;
    const oldest = `Belay knows Talos 1.${OLDEST_TALOS_MINOR} and newer`;
    if (minorOf(member.talos) < OLDEST_TALOS_MINOR) {
      refuse('UnsupportedVersion', `${name} runs Talos ${member.talos}, and ${oldest}.`, name);
    } else if (isFar(member.talos, goal)) {
      refuse('UnsupportedVersion', `There is no path from Talos ${member.talos} to ${goal}.`, blame);
    } else if (minorOf(goal) < OLDEST_TALOS_MINOR) {
      refuse('UnsupportedVersion', `Talos ${goal} is too old: ${oldest}.`, blame);
    } else if (machine?.platform === 'container') {
      refuse('ContainerMode', `${name} runs Talos in a container, where it cannot be upgraded in place.`, name);
    }
  }

  const head = headOf(fleet);
  if (!kubernetes) return problems;
  if (!head) refuse('NoControlPlane', 'No Node is known to be a control plane.');
  else if (isFar(head, kubernetes.version)) {
    refuse('UnsupportedVersion', `There is no path from Kubernetes ${head} to ${kubernetes.version}.`);
  } else if (minorOf(kubernetes.version) < minorOf(head)) {
    refuse('Downgrade', `Kubernetes cannot downgrade to an older minor: from ${head} to ${kubernetes.version}.`);
  }
  return problems;
}

export function downgrades({ members }: Fleet, { talos, kubernetes, allow }: Request): Finding[] {
  if (allow.includes('downgrade')) return [];
  const find = (product: string, versions: (member: Member) => { goal: string; held: string[] }): Finding[] => {
    const ahead = members.flatMap((member) => {
      const { goal, held } = versions(member);
      const newest = newestOf(held);
      return newest && compareVersions(newest, goal) > 0 ? [{ node: member.node.name, newest, goal }] : [];
    });
    const isEveryNode = ahead.length === members.length && members.length > 1;
    return ahead.map(({ node, newest, goal }) => ({
      reason: 'Downgrade',
      message:
        `${product} ${goal} is a downgrade from ${newest}${isEveryNode ? '' : ` on ${node}`}. ` +
        'To go ahead, add allow: [downgrade] to the request.',
      ...(!isEveryNode && { node }),
      remedy: LIST_NODES,
    }));
  };
  return [
    ...(talos ? find('Talos', (member) => ({ goal: talosGoal(member, talos), held: talosVersions(member) })) : []),
    ...(kubernetes
      ? find('Kubernetes', (member) => ({
          goal: kubernetes.version,
          held: movableParts(member).flatMap(({ version, running }) => [version, running]),
        }))
      : []),
  ];
}

/** A node that is past its point of no return is as good as at the version in its claim. */
function talosVersions({ talos, restraint, node: { claim } }: Member): string[] {
  if (restraint || !talos) return [];
  return claim?.purpose === 'talos' && isCommitted(claim) ? [claim.version] : [talos];
}

export function quorumLoss({ members }: Fleet, stages: Stage[], { allow }: Request): Finding[] {
  const controlPlanes = members.filter(({ node }) => node.role === 'controlplane');
  const reboots = stages.some(({ kind, nodes }) => kind === 'talos' && nodes.some(({ role }) => role !== 'worker'));
  if (controlPlanes.length !== 2 || !reboots || allow.includes('quorum-loss')) return [];
  const message =
    'With two control planes, etcd loses its quorum while either reboots. ' +
    'Add a third, or add allow: [quorum-loss] to the request.';
  return [{ reason: 'QuorumLoss', message, remedy: `talosctl -n ${controlPlanes[0]?.node.address} etcd members` }];
}
