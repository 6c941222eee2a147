import type { Bootloader } from '../domain/node/kernel-args.js';
import type { Estimate } from './estimate.js';
import type { Finding } from './finding.js';
import { type ShownFinding, show } from './finding.js';
import type { Request } from './request.js';

export type Role = 'controlplane' | 'worker';

/** Versions are written `v1.13.9` everywhere. */
export interface Versions {
  talos?: string;
  kubernetes?: string;
}

/** What a request is for. */
export interface Target extends Versions {
  reboot?: Reboot;
  revert?: Revert;
}

export type Reboot = Omit<NonNullable<Request['reboot']>, 'rebootMode'>;
export type Revert = Omit<NonNullable<Request['revert']>, 'rebootMode'>;

export function describeVersions({ talos, kubernetes }: Versions): string {
  return [talos && `Talos ${talos}`, kubernetes && `Kubernetes ${kubernetes}`].filter(Boolean).join(' and ');
}

export function describeTarget({ reboot, revert, ...versions }: Target): string {
  return [describeVersions(versions), reboot && 'a reboot', revert && 'a revert'].filter(Boolean).join(' and ');
}

/** Whether `whole` asks for everything that `part` does: the same versions, and a reboot or revert of the same nodes. */
export function includesTarget(whole: Target, part: Target): boolean {
  const aimsOf = ({ talos, kubernetes, reboot, revert }: Target) => [
    talos,
    kubernetes,
    reboot && [reboot.bootedBefore, reboot.pendingOnly, reboot.reinstall].join(),
    revert?.nodes.toSorted().join(),
  ];
  const offered = aimsOf(whole);
  return aimsOf(part).every((aim, index) => aim === undefined || aim === offered[index]);
}

/** A node, as steps name it. `address` is where its Talos API answered when the plan was made. */
export interface NodeRef {
  name: string;
  role: Role;
  address: string;
}

export function refOf({ name, role, address }: NodeRef): NodeRef {
  return { name, role, address };
}

export type RebootMode = 'default' | 'powercycle';

/** Where a worker stands in its stage's roll. Each is absent unless the request has waves, or a `topologyKey`. */
export interface Place {
  /** Counted from 1. */
  wave?: number;
  /** Its value of that label. A node that lacks the label is a zone of its own, `node/NAME`. */
  zone?: string;
  /** Its wave's own. */
  rebootMode?: RebootMode;
}

/** Some of a stage's workers, with the settings that they go under. */
export interface NodeWave {
  /** Its place in `nodes.waves`, counted from 1. The workers that none of those takes come after them. */
  number: number;
  /** Absent where `nodes.maxUnavailable` applies. */
  maxUnavailable?: number;
  /** In milliseconds. */
  soak: number;
  approval: boolean;
}

/** When nodes may start. Durations are milliseconds, and a freeze's ends are milliseconds since 1970. */
export type Schedule = Pick<Request, 'windows' | 'freezes'>;

export interface TalosStep extends NodeRef, Place {
  /** The stage's version, unless an annotation on the Node overrides it. */
  version: string;
  /** The installer. Absent when the node could not be read: it is planned again once it answers. */
  image?: string;
  /** The schematic that must run after the boot, where it is known. */
  schematic?: string;
  /** Absent for an upgrade. */
  purpose?: OtherPurpose;
}

/** Why else than for an upgrade a node goes down. */
export const OTHER_PURPOSES = ['reboot', 'reinstall', 'revert'] as const;
export type OtherPurpose = (typeof OTHER_PURPOSES)[number];

/** The image of a plain reboot. */
export const NO_INSTALLER = 'none';

/** A stage that takes nodes down. */
export interface TalosStage<Kind = 'talos'> {
  kind: Kind;
  /** Empty for a reboot. */
  to: string;
  /** What cannot be taken back once the stage is done, in a sentence. */
  oneWay?: string;
  /** In the order in which they go. */
  nodes: TalosStep[];
  waves?: NodeWave[];
}

/** In the order in which they go. Nothing may be newer than the oldest API server, so all of those are first. */
export const COMPONENTS = [
  'kube-apiserver',
  'kube-controller-manager',
  'kube-scheduler',
  'kube-proxy',
  'kubelet',
] as const;
export type Component = (typeof COMPONENTS)[number];
export type StaticPod = Exclude<Component, 'kube-proxy' | 'kubelet'>;

/** The image of one component on one node. */
export interface ComponentImage {
  node: NodeRef;
  component: Component;
  image: string;
}

export interface KubernetesNode extends NodeRef, Place {
  /** The new image of each component that is behind on this node, or not yet seen running. */
  images: Partial<Record<Component, string>>;
  /** The image that its API server runs before the hop. One that fails to start is offered a command that restores it. */
  previous?: string;
  /** A new scheduler restarts its node's API server, so where skew allows, the two are set in one edit. */
  withScheduler?: true;
  /** The node could not be read, so its repositories are a guess: it is planned again once it answers. */
  unread?: true;
}

export interface KubernetesStage {
  kind: 'kubernetes';
  to: string;
  oneWay?: string;
  /** Control planes first, then workers, each in the order in which they go. */
  nodes: KubernetesNode[];
  waves?: NodeWave[];
  /** Whether the hop ends with a sync of the bootstrap manifests. A hop may have nothing else left. */
  manifests: boolean;
  /** What the control planes have at this version already. The hop goes on only once each is seen to work. */
  verifyFirst?: ComponentImage[];
}

export type Stage = TalosStage | TalosStage<'reboot'> | TalosStage<'revert'> | KubernetesStage;
export type StageKind = Stage['kind'];

export interface NodeSummary extends NodeRef {
  talos: string;
  kubelet: string;
  /** These three are absent where they were not read. */
  platform?: string;
  bootloader?: Bootloader;
  etcd?: string;
}

export interface Plan {
  cluster: string;
  /** Talos' ID of the cluster that was read. */
  clusterId: string;
  target: Target;
  /** Every node, as it was read. */
  nodes: NodeSummary[];
  stages: Stage[];
  /** Absent with nothing to go on. */
  estimate?: Estimate;
  /** Nodes that stay behind the target: not selected, held, skipped, or in a hop that had to be left out. */
  leftBehind: string[];
  /** Absent when nodes may start at any time. */
  schedule?: Schedule;
  /** The storage that the run will watch between nodes, such as "Rook Ceph: CephCluster rook-ceph/main". */
  storage?: string[];
  /** Any problem refuses the plan. */
  problems: Finding[];
  warnings: Finding[];
}

export interface ShownPlan extends Plan {
  problems: ShownFinding[];
  warnings: ShownFinding[];
}

export function showPlan(plan: Plan): ShownPlan {
  return { ...plan, problems: plan.problems.map(show), warnings: plan.warnings.map(show) };
}

/** What one check adds to a plan. */
export type Verdict = Partial<Pick<Plan, 'problems' | 'warnings'>>;

/** What a run knows that a reading of the cluster cannot show. */
export interface PlanLimits {
  /** Nodes that stay at their versions. */
  skipped: string[];
  /** The installers that this run has chosen for its open changes. A claim that names one is believed. */
  installing?: string[];
  /** Nodes created after this time count as skipped, so that an autoscaler cannot keep a run alive. */
  joinedBy?: string;
  /** The version of a Kubernetes hop that this run began and has not seen through to its manifest sync. */
  unfinishedHop?: string;
  /** An operator skipped the manifest sync, so no hop is planned for its sake alone. */
  skipManifests?: boolean;
  /** The workers that this run has brought to a version, the earliest first. They keep their places in the waves. */
  rolled?: { kind: StageKind; to: string; nodes: string[] };
  /** The nodes that this run has seen on a new boot for the request's `reboot`. Whatever a clock says, they are done. */
  rebooted?: string[];
  /** The run that a revert has called off. It takes back what that was for, and no upgrade before it. */
  calledOff?: { run: string; talos?: string };
}

/**
 * How much is checked beside the path, and what Kubernetes removes along it. `full` is for `belay plan` and a run's first
 * plan. `request` judges a second request, and leaves out the cluster's health, which the run itself disturbs. `path` is
 * for planning again.
 */
export type PreflightScope = 'full' | 'request' | 'path';
