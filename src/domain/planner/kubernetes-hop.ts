import { dropClaimCommand, isCommitted } from '../claim.js';
import { KUBELET_SKEW, kubernetesRange, newestPatch, talosRange } from '../compatibility.js';
import { retagImage, splitImage } from '../image-reference.js';
import { type KubernetesNode, type PlanLimits, refOf } from '../plan.js';
import type { Request } from '../request.js';
import { compareVersions, minorOf, newestOf, oldestOf } from '../version.js';
import { controlPlaneVersions, type Fleet, isSkipped, type Member, movableParts, type Part } from './fleet.js';
import { LIST_NODES, type Move, type Obstacle } from './move.js';
import { roleFirst } from './order.js';
import { nextStop } from './stops.js';

/** Where Kubernetes is headed, and how. */
export interface Course {
  goal: string;
  via: string[];
  imageRepository?: string;
  sync: boolean;
}

export function courseOf({ kubernetes }: Request, { unfinishedHop, skipManifests }: PlanLimits): Course | undefined {
  if (!kubernetes) return unfinishedHop ? { goal: unfinishedHop, via: [], sync: false } : undefined;
  const { version: goal, via, imageRepository, manifests } = kubernetes;
  return { goal, via, imageRepository, sync: manifests.sync && !skipManifests };
}

/** The newest API server's version, which every other component follows. */
export function headOf(fleet: Fleet): string | undefined {
  return newestOf(controlPlaneVersions(fleet, 'kube-apiserver'));
}

export function isBehind(part: Part, course: Course): boolean {
  return part.version !== course.goal || !part.settled || imageAt(course.goal, part, course) !== part.image;
}

/** The next hop, and whether it belongs to one that is half done. */
export function nextHop(fleet: Fleet, course: Course): (Move & { resumes: boolean }) | undefined {
  const head = headOf(fleet);
  if (!head) return undefined;
  const begun = halfDone(fleet, course, head);
  const aim = begun ?? course.goal;
  const route = { product: 'kubernetes', goal: aim, via: course.via, shared: head } as const;

  const stops = fleet.members
    .flatMap(movableParts)
    .filter((part) => isDue(part, aim, course))
    // What is configured but does not run yet is seen through first, or it might leap two minors.
    .map(({ version, running }) =>
      minorOf(running) < minorOf(version) ? (oldestOf([version, aim]) ?? aim) : nextStop(version, route),
    )
    // A component above the goal comes down in the last hop.
    .map((stop) => (compareVersions(stop, aim) > 0 ? aim : stop));
  const owesSync = course.sync && (fleet.unfinishedHop !== undefined || (fleet.proxy ?? aim) !== aim);
  const to = oldestOf(stops) ?? (owesSync ? aim : undefined);
  if (!to) return undefined;

  // Stragglers that catch up with an older minor leave the manifests alone, as those follow the control plane.
  const isWhole = to === course.goal || controlPlaneVersions(fleet).every((other) => compareVersions(other, to) <= 0);
  const manifests = course.sync && isWhole;
  // Left to itself, Talos renders kube-proxy at its own default version, which a sync would roll out.
  const isChanged = (part: Part) => isDue(part, to, course) || (manifests && part.implicit);
  const changes = fleet.members
    .map((member) => ({ member, parts: movableParts(member).filter(isChanged) }))
    .filter(({ parts }) => parts.length > 0);
  const isPatch = controlPlaneVersions(fleet, 'kube-apiserver').every((other) => minorOf(other) === minorOf(to));
  const nodes = changes.map(({ member: { node }, parts }): KubernetesNode => {
    const images = Object.fromEntries(parts.map((part) => [part.component, imageAt(to, part, course)]));
    const apiServer = parts.find(({ component }) => component === 'kube-apiserver');
    const previous = apiServer && { previous: runningImage(apiServer) };
    const together = isPatch && apiServer && 'kube-scheduler' in images && ({ withScheduler: true } as const);
    return { ...refOf(node), images, ...previous, ...together, ...(!node.machine && { unread: true }) };
  });
  const movers = changes.map(({ member }) => member);
  return {
    stage: { kind: 'kubernetes', to, nodes: roleFirst('controlplane', nodes), manifests },
    resumes: begun !== undefined,
    obstacles: [
      ...movers.flatMap(lost),
      ...fleet.members.flatMap(midUpgrade),
      ...illegal(to, minorOf(to) > minorOf(head), movers, fleet, course),
    ],
    apply() {
      for (const part of changes.flatMap(({ parts }) => parts)) {
        const image = imageAt(to, part, course);
        Object.assign(part, { image, version: to, running: to, settled: true, implicit: false });
      }
      if (manifests && fleet.proxy) fleet.proxy = to;
      if (to === aim) fleet.unfinishedHop = undefined;
    },
  };
}

/** Whether a hop to `version` changes this part. Only the last hop brings anything down. */
function isDue(part: Part, version: string, course: Course): boolean {
  if (version === course.goal) return isBehind(part, course);
  return compareVersions(part.version, version) < 0 || (part.version === version && !part.settled);
}

/** The version at which a half-done hop ends. A new patch of the same minor takes its place. */
function halfDone(fleet: Fleet, course: Course, head: string): string | undefined {
  const { unfinishedHop, proxy, members } = fleet;
  const versions = [...controlPlaneVersions(fleet), ...(course.sync && proxy ? [proxy] : [])];
  const isOpen =
    unfinishedHop && (course.sync || members.flatMap(movableParts).some((part) => isDue(part, unfinishedHop, course)));
  if (!isOpen && versions.every((version) => version === head)) return undefined;
  const begun = newestOf([...versions, unfinishedHop ?? head]) ?? head;
  return minorOf(begun) < minorOf(course.goal) ? begun : course.goal;
}

function imageAt(version: string, part: Part, { imageRepository }: Course): string {
  const own = splitImage(part.image).repository;
  const repository = imageRepository ? `${imageRepository}/${part.component}` : own;
  return part.version === version && repository === own ? part.image : retagImage(part.image, version, repository);
}

function runningImage({ image, version, running }: Part): string {
  return running === version ? image : retagImage(image, running);
}

function lost(member: Member): Obstacle[] {
  const { name, address, machine } = member.node;
  if (machine || !isSkipped(member)) return [];
  const message = `${name} is skipped and cannot be reached, and a hop cannot leave out a control plane.`;
  return [{ reason: 'ControlPlaneLost', message, node: name, remedy: `talosctl -n ${address} version`, excused: true }];
}

/** A node that was skipped past its point of no return may still boot a new Talos, and a hop must not overlap that. */
function midUpgrade(member: Member): Obstacle[] {
  const { name, claim } = member.node;
  if (!isSkipped(member) || claim?.purpose !== 'talos' || !isCommitted(claim)) return [];
  const message = `${name} was skipped in the middle of its Talos upgrade. Mend or delete it, or remove its claim.`;
  return [{ reason: 'NodeMidUpgrade', message, node: name, remedy: dropClaimCommand(name), excused: true }];
}

/** A hop that takes the API servers to a new minor must suit every node. Any other need only suit those it changes. */
function illegal(to: string, isNewMinor: boolean, movers: Member[], fleet: Fleet, course: Course): Obstacle[] {
  const obstacles = (isNewMinor ? fleet.members : movers).flatMap((member): Obstacle[] => {
    const cause = talosTooOld(member, to, course.goal) ?? (isNewMinor ? kubeletTooOld(member, to) : undefined);
    return cause ? [{ ...cause, node: member.node.name, remedy: LIST_NODES, excused: isSkipped(member) }] : [];
  });
  if (isNewMinor && fleet.proxy && minorOf(to) - minorOf(fleet.proxy) > KUBELET_SKEW) {
    obstacles.push({
      reason: 'VersionSkew',
      message:
        `The kube-proxy DaemonSet stays at ${fleet.proxy}, more than ${KUBELET_SKEW} minors behind Kubernetes ${to}. ` +
        'Update it, or turn kubernetes.manifests.sync on.',
      remedy: 'kubectl -n kube-system get daemonset kube-proxy -o wide',
      excused: false,
    });
  }
  return obstacles;
}

function talosTooOld({ node, talos, restraint, overrides }: Member, to: string, goal: string) {
  if (!talos || minorOf(to) <= kubernetesRange(minorOf(talos)).newest) return undefined;
  const needed = talosRange(minorOf(goal)).oldest;
  const advice =
    restraint || overrides.pin
      ? ''
      : ` Ask for talos ${newestPatch('talos', needed) ?? `v1.${needed}.0`} or newer in the same request.`;
  const message = `Kubernetes ${goal} needs Talos 1.${needed} or newer, and ${node.name} stays at ${talos}.${advice}`;
  return { reason: 'TalosTooOld', message };
}

function kubeletTooOld({ node, parts, restraint }: Member, to: string) {
  const running = restraint && parts.find(({ component }) => component === 'kubelet')?.running;
  if (!running || minorOf(to) - minorOf(running) <= KUBELET_SKEW) return undefined;
  const message =
    `The kubelet on ${node.name} stays at ${running}, ` + `more than ${KUBELET_SKEW} minors behind Kubernetes ${to}.`;
  return { reason: 'VersionSkew', message };
}
