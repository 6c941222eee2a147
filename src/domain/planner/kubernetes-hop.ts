import type { Finding } from '../../api/finding.js';
import { type ComponentImage, type KubernetesNode, type PlanLimits, refOf } from '../../api/plan.js';
import { claimReboots } from '../../api/stages.js';
import { LIST_NODES, reachCommand } from '../commands.js';
import { retagImage, splitImage } from '../installer/image-reference.js';
import { isHeld } from '../installer/overrides.js';
import { describeCommand, KUBE_PROXY } from '../manifests/diff.js';
import { dropClaimCommand, isCommitted } from '../node/claim.js';
import { awaitsReboot } from '../observation.js';
import type { Request } from '../request/request.js';
import { KUBELET_SKEW, kubernetesRange, newestPatch, talosRange } from '../versions/compatibility.js';
import { compareVersions, minorOf, newestOf, oldestOf } from '../versions/version.js';
import {
  type ClusterModel,
  controlPlaneVersions,
  isSkipped,
  movableParts,
  type NodeModel,
  type Part,
} from './model.js';
import type { Move, Obstacle } from './move.js';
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
export function headOf(cluster: ClusterModel): string | undefined {
  return newestOf(controlPlaneVersions(cluster, 'kube-apiserver'));
}

/** The version of the kube-proxy DaemonSet, if it is the sync that moves it. */
export function syncedProxy({ proxy, proxyLeft }: ClusterModel, { sync }: Course): string | undefined {
  return sync && !proxyLeft ? proxy : undefined;
}

export function isBehind(part: Part, course: Course): boolean {
  return part.version !== course.goal || !part.settled || imageAt(course.goal, part, course) !== part.image;
}

/** The next hop, and whether it belongs to one that is half done. */
export function nextHop(cluster: ClusterModel, course: Course): (Move & { resumes: boolean }) | undefined {
  const head = headOf(cluster);
  if (!head) return undefined;
  const begun = halfDone(cluster, course, head);
  const aim = begun ?? course.goal;
  const route = { product: 'kubernetes', goal: aim, via: course.via, shared: head } as const;

  const stops = cluster.models
    .flatMap(movableParts)
    .filter((part) => isDue(part, aim, course))
    // What is configured but does not run yet is seen through first, or it might leap two minors.
    .map(({ version, running }) =>
      minorOf(running) < minorOf(version) ? (oldestOf([version, aim]) ?? aim) : nextStop(version, route),
    )
    // A component above the goal comes down in the last hop.
    .map((stop) => (compareVersions(stop, aim) > 0 ? aim : stop));
  const proxy = syncedProxy(cluster, course);
  const owesSync = (course.sync && cluster.unfinishedHop !== undefined) || (proxy ?? aim) !== aim;
  const to = oldestOf(stops) ?? (owesSync ? aim : undefined);
  if (!to) return undefined;

  // Stragglers that catch up with an older minor leave the manifests alone, as those follow the control plane.
  const isWhole = to === course.goal || controlPlaneVersions(cluster).every((other) => compareVersions(other, to) <= 0);
  const manifests = course.sync && isWhole;
  // Left to itself, Talos renders kube-proxy at its own default version, which a sync would roll out.
  const isChanged = (part: Part) => isDue(part, to, course) || (manifests && part.implicit);
  const changes = cluster.models
    .map((model) => ({ model, parts: movableParts(model).filter(isChanged) }))
    .filter(({ parts }) => parts.length > 0);
  const isPatch = controlPlaneVersions(cluster, 'kube-apiserver').every((other) => minorOf(other) === minorOf(to));
  const nodes = changes.map(({ model: { node }, parts }): KubernetesNode => {
    const images = Object.fromEntries(parts.map((part) => [part.component, imageAt(to, part, course)]));
    const apiServer = parts.find(({ component }) => component === 'kube-apiserver');
    const previous = apiServer && { previous: runningImage(apiServer) };
    const together = isPatch && apiServer && 'kube-scheduler' in images && ({ withScheduler: true } as const);
    return { ...refOf(node), images, ...previous, ...together, ...(!node.machine && { unread: true }) };
  });
  const movers = changes.map(({ model }) => model);
  const verifyFirst = cluster.models.flatMap((model) => alreadyAt(to, model, isChanged));
  return {
    stage: {
      kind: 'kubernetes',
      to,
      nodes: roleFirst('controlplane', nodes),
      manifests,
      ...(verifyFirst.length > 0 && { verifyFirst }),
    },
    resumes: begun !== undefined,
    obstacles: [
      ...movers.flatMap(lost),
      ...cluster.models.flatMap(midUpgrade),
      ...illegal(to, minorOf(to) > minorOf(head), movers, cluster, course),
    ],
    apply() {
      for (const part of changes.flatMap(({ parts }) => parts)) {
        const image = imageAt(to, part, course);
        Object.assign(part, { image, version: to, running: to, settled: true, implicit: false });
      }
      if (manifests && proxy) cluster.proxy = to;
      if (to === aim) cluster.unfinishedHop = undefined;
    },
  };
}

/** What a control plane has at a hop's version already. A pod can be Ready, and still not have been seen to work. */
function alreadyAt(
  version: string,
  model: NodeModel,
  isChanged: (part: Part) => boolean | undefined,
): ComponentImage[] {
  const { node } = model;
  const parts = movableParts(model);
  // A part that is known not to work has a step of its own, which must not wait behind the others that it breaks.
  if (
    node.role !== 'controlplane' ||
    !node.machine ||
    isSkipped(model) ||
    parts.some((part) => isChanged(part) && !part.settled)
  )
    return [];
  return parts
    .filter((part) => part.version === version && part.component !== 'kube-proxy' && !isChanged(part))
    .filter(({ component }) => node.machine?.images[component].image !== undefined)
    .map(({ component, image }) => ({ node: refOf(node), component, image }));
}

/** Whether a hop to `version` changes this part. Only the last hop brings anything down. */
function isDue(part: Part, version: string, course: Course): boolean {
  if (version === course.goal) return isBehind(part, course);
  return compareVersions(part.version, version) < 0 || (part.version === version && !part.settled);
}

/** The version at which a half-done hop ends. A new patch of the same minor takes its place. */
function halfDone(cluster: ClusterModel, course: Course, head: string): string | undefined {
  const { unfinishedHop, models } = cluster;
  const proxy = syncedProxy(cluster, course);
  const versions = [...controlPlaneVersions(cluster), ...(proxy ? [proxy] : [])];
  const isOpen =
    unfinishedHop && (course.sync || models.flatMap(movableParts).some((part) => isDue(part, unfinishedHop, course)));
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

function lost(model: NodeModel): Obstacle[] {
  const { name, address, machine } = model.node;
  if (machine || !isSkipped(model)) return [];
  const message = `${name} is skipped and cannot be reached, and a hop cannot leave out a control plane.`;
  return [{ reason: 'ControlPlaneLost', message, node: name, commands: [reachCommand(address)], excused: true }];
}

/** A node that was left past its point of no return may still boot a new Talos, and a hop must not overlap that. */
function midUpgrade(model: NodeModel): Obstacle[] {
  const { name, claim } = model.node;
  const isLeft = isSkipped(model) || (isHeld(model.node) && awaitsReboot(model.node));
  if (!isLeft || !claim || !isCommitted(claim) || !claimReboots(claim)) return [];
  const message = `${name} was ${isSkipped(model) ? 'skipped' : 'held'} in the middle of its Talos upgrade. Mend or delete it, or remove its claim.`;
  return [{ reason: 'NodeMidUpgrade', message, node: name, commands: [dropClaimCommand(name)], excused: true }];
}

/** A hop that takes the API servers to a new minor must suit every node. Any other need only suit those it changes. */
function illegal(
  to: string,
  isNewMinor: boolean,
  movers: NodeModel[],
  cluster: ClusterModel,
  course: Course,
): Obstacle[] {
  const obstacles = (isNewMinor ? cluster.models : movers).flatMap((model): Obstacle[] => {
    const cause = talosTooOld(model, to, course.goal) ?? (isNewMinor ? kubeletTooOld(model, to) : undefined);
    return cause ? [{ ...cause, node: model.node.name, commands: [LIST_NODES], excused: isSkipped(model) }] : [];
  });
  if (isNewMinor && cluster.proxy && minorOf(to) - minorOf(cluster.proxy) > KUBELET_SKEW) {
    obstacles.push({
      reason: 'VersionSkew',
      message:
        `The kube-proxy DaemonSet stays at ${cluster.proxy}, more than ${KUBELET_SKEW} minors behind Kubernetes ${to}. ` +
        (cluster.proxyLeft
          ? `Update it first: it is ${cluster.proxyLeft}.`
          : 'Update it, or turn kubernetes.manifests.sync on.'),
      commands: [describeCommand(KUBE_PROXY)],
      excused: false,
    });
  }
  return obstacles;
}

function talosTooOld({ node, talos, restraint, overrides }: NodeModel, to: string, goal: string): Finding | undefined {
  if (!talos || minorOf(to) <= kubernetesRange(minorOf(talos)).newest) return undefined;
  const needed = talosRange(minorOf(goal)).oldest;
  const advice =
    restraint || overrides.pin
      ? ''
      : ` Ask for talos ${newestPatch('talos', needed) ?? `v1.${needed}.0`} or newer in the same request.`;
  const message = `Kubernetes ${goal} needs Talos 1.${needed} or newer, and ${node.name} stays at ${talos}.${advice}`;
  return { reason: 'TalosTooOld', message };
}

function kubeletTooOld({ node, parts, restraint }: NodeModel, to: string): Finding | undefined {
  const running = restraint && parts.find(({ component }) => component === 'kubelet')?.running;
  if (!running || minorOf(to) - minorOf(running) <= KUBELET_SKEW) return undefined;
  const message =
    `The kubelet on ${node.name} stays at ${running}, ` + `more than ${KUBELET_SKEW} minors behind Kubernetes ${to}.`;
  return { reason: 'VersionSkew', message };
}
