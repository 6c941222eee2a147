import type { Claim, Purpose } from './claim.js';
import type { Finding } from './finding.js';
import type { ClusterStep, Fleet } from './fleet-upgrade.js';
import type { RunEvent } from './notification.js';
import type { Outcome, PollOptions } from './outcome.js';
import type { Component, ComponentImage, NodeRef, Plan, PlanLimits, PreflightScope, Target } from './plan.js';
import type { NodeProgress, StageProgress } from './progress.js';
import type { GivenRequest, HealthCheck, Hook, HookPhase, Request, Silence, Window } from './request.js';
import type { PackedStage, Step } from './stages.js';

/** An activity that looks at a cluster, acts if that is due, and returns what it is still waiting for as a value. */
export type Activity<Input, T = null> = (call: PollOptions, input: Input) => Promise<Outcome<T>>;

/** All that the workflows ask of a worker. Names and results are part of every history. */
export interface Activities {
  // Whatever needs a schema or time-zone data is done here, so that a later one cannot change how a history replays.
  readRequest: (input: { cluster: string; given?: GivenRequest; patch: unknown }) => Promise<Amendment | Refusal>;
  readWindows: (input: { windows: Window[]; now: number }) => Promise<Stretch[]>;
  /** Throws unless this version can go on from the state. The value has the request in force, with its defaults. */
  readCarriedRun: (carried: unknown) => Promise<{ request?: Request }>;

  takeLock: Activity<void>;
  releaseLock: Activity<void>;
  planUpgrade: Activity<PlanQuestion, PlanSummary>;
  awaitRoom: Activity<BudgetQuestion, Room>;
  /** The value names the nodes that have pulled. */
  pullImages: Activity<PullQuestion, string[]>;
  /** The value holds warnings. */
  syncManifests: Activity<ManifestSync, Finding[]>;
  /** Stands down from every node that allows it. The value lists what is left, with the commands that clear it. */
  sweepClaims: Activity<void, Finding[]>;

  /** Makes sure that a node is still as it was planned, and that the new OS will not move Kubernetes by itself. */
  prepareNode: Activity<Step & { from?: string }, 'ready' | 'changed'>;
  reachNode: Activity<NodeRef>;
  awaitCover: Activity<{ node: NodeRef; allowQuorumLoss: boolean }>;
  /** Claims and cordons a node in one write, then evicts its pods. */
  drainNode: Activity<{ node: NodeRef; to: Purpose; drain: DrainOptions }, Drained>;
  awaitVolumes: Activity<NodeRef>;
  /** Undoes our claim and cordon on a node that is left of its point of no return. Any other claim stays. */
  standDown: Activity<NodeRef>;

  /** Has the claim's image installed exactly once, however often this is called and wherever it is cut off. */
  installNode: Activity<RebootOptions, Claim | Setback>;
  rebootNode: Activity<RebootOptions & { claim: Claim }>;
  verifyNode: Activity<{ node: NodeRef; claim: Claim }, 'verified' | Setback>;
  /** Blocks on a claim that records a failure, and clears it when an operator answers with `retry`. */
  awaitRetry: Activity<NodeRef>;
  /** Marks the point of no return of a node that was drained for its kubelet. */
  commitClaim: Activity<NodeRef>;
  /** Sets a component's image in the node's machine config, unless it is set. */
  applyComponent: Activity<ComponentStep>;
  /** Waits until a component runs its image. If someone has put the old one back, only `retry` sets it again. */
  verifyComponent: Activity<ComponentStep>;
  /** Returns a verified node to service. The value holds warnings. */
  releaseNode: Activity<{ node: NodeRef; image: string }, Finding[]>;

  checkHealth: Activity<HealthCheck[]>;
  /** Runs a hook once, however often it is called. A failed one runs again only for an operator's `retry`. */
  runHook: Activity<HookRun>;
  snapshotEtcd: Activity<{ node: NodeRef }>;

  // An upgrade never depends on these, so their failures come back as warnings.
  holdSilences: (call: PollOptions, lease: SilenceLease) => Promise<Finding[]>;
  notify: (call: PollOptions, event: RunEvent) => Promise<Finding[]>;
  hasStateAttribute: () => Promise<boolean>;

  readFleet: (input: { name: string; input: unknown }) => Promise<Fleet | Refusal>;
  readCarriedFleet: (carried: unknown) => Promise<void>;
  /** Returns when the run has ended, or stands otherwise than is known. */
  watchClusterRun: (watch: RunWatch) => Promise<RunReading>;
  abortClusterRun: (input: { cluster: string; firstRunId: string }) => Promise<void>;
}

export interface Refusal {
  problems: Finding[];
}

/** A request, merged into those before it. */
export interface Amendment {
  given: GivenRequest;
  request: Request;
  target: Target;
  /** The keys whose values differ from before, such as `talos.version`. */
  changed: string[];
}

/** A time for which the maintenance windows stay open, or closed. Without `until`, that is for good. */
export interface Stretch {
  open: boolean;
  from: number;
  until?: number;
}

export interface PlanQuestion {
  request: Request;
  limits: PlanLimits;
  scope: PreflightScope;
}

/** What a run needs of a plan. It plans again after each stage, so only the next one travels in full. */
export interface PlanSummary {
  clusterId: string;
  nodes: (NodeProgress & { step: 'pending' | 'done' | 'skipped' })[];
  controlPlanes: NodeRef[];
  outline: Omit<StageProgress, 'done'>[];
  next?: PackedStage;
  /** What this run or an earlier one left unfinished, and must be dealt with first. */
  claims: ClaimedNode[];
  partial: boolean;
  problems: Finding[];
  warnings: Finding[];
  /** In a dry run only. */
  plan?: Plan;
}

export interface ClaimedNode {
  node: NodeRef;
  claim: Claim;
}

export interface BudgetQuestion {
  budget: number;
  /** The workers that the run has in flight. */
  ours: string[];
  skipped: string[];
}

export interface Room {
  free: number;
  /** Workers that are out of service already, and so need no slot. */
  unavailable: string[];
}

export interface Pull {
  node: NodeRef;
  images: Partial<Record<Component | 'installer', string>>;
}

export interface PullQuestion {
  pulls: Pull[];
  /** It is not these nodes' turn yet, so those that are slow or do not answer are passed over. */
  ahead: boolean;
}

export interface ManifestSync {
  /** The control planes, any of which can render the manifests. */
  nodes: NodeRef[];
  version: string;
  manifests: NonNullable<Request['kubernetes']>['manifests'];
}

/** Absent for a cluster of one node, which is neither cordoned nor drained. */
export type DrainOptions = Request['drain'] | undefined;

export interface Drained {
  /** Whether volumes are still attached for pods that have left. */
  volumes: boolean;
  /** The workers that are not Ready, for the gates after the drain. */
  down: string[];
}

/** How a node is to be taken down. */
export interface RebootOptions extends Pick<NonNullable<Request['talos']>, 'api' | 'stage' | 'rebootMode'> {
  node: NodeRef;
  allowQuorumLoss: boolean;
  drain: DrainOptions;
}

/** Why a node is not on its way to the new version: the install `failed`, or it is `unclaimed` and must start over. */
export type Setback = 'failed' | 'unclaimed';

export type ComponentStep = ComponentImage & Pick<Step, 'previous' | 'scheduler'>;

export interface HookRun {
  hook: Hook;
  phase: HookPhase;
  /** Tells apart the times that a hook runs in one phase of a run, such as once for each node and stage. */
  key: string;
  node?: string;
  versions: Target & { fromTalos?: string; fromKubelet?: string };
}

export interface SilenceLease {
  silences: Silence[];
  leaseMs: number;
  /** Creates none, and only shortens or lengthens those that are there. */
  onlyIfActive?: boolean;
}

export interface RunWatch {
  cluster: string;
  /** Default: the cluster's latest run. */
  runId?: string;
  /** What the workflow already shows, with the `digest` of the causes. Without it, look once. */
  known?: { step: ClusterStep; causes: string };
}

/** What one look at a cluster's run found. */
export interface RunReading {
  /** The run that was looked at, or its latest continuation. Absent when Temporal knows no such run. */
  runId?: string;
  step: ClusterStep;
  ended: boolean;
  /** What the run waits for, or why it failed. */
  causes: Finding[];
  /** The versions that a run ended well at. */
  reached?: Target;
}
