import { command } from './command.js';
import type { Finding } from './finding.js';
import { type ShownFinding, show } from './finding.js';
import { type Plan, showPlan, type Target } from './plan.js';
import type { RunOutcome, RunState, Wait } from './progress.js';
import type { GivenRequest, RequestInput } from './request.js';

export const FLEET_WORKFLOW_TYPE = 'fleet-upgrade';

const ID_PREFIX = `${FLEET_WORKFLOW_TYPE}-`;

export function fleetIdOf(name: string): string {
  return ID_PREFIX + name;
}

export function fleetOf(workflowId: string): string | undefined {
  return (workflowId.startsWith(ID_PREFIX) && workflowId.slice(ID_PREFIX.length)) || undefined;
}

export const FLEET_SIGNALS = ['approve', 'pause', 'resume', 'abort', 'retry', 'skip'] as const;
export type FleetSignal = (typeof FLEET_SIGNALS)[number];

/** The optional argument of every signal. Only `retry` and `skip` read `cluster`. */
export interface FleetSignalInput {
  reason?: string;
  cluster?: string;
}

/** A fleet as people write it. */
export interface FleetInput {
  /** Optional in workflow input, where the workflow ID gives it. */
  name?: string;
  request: RequestInput;
  waves: { clusters: string[]; concurrency?: number; approval?: boolean; soak?: string | 0 }[];
  overrides?: Record<string, RequestInput>;
}

/** A fleet with its defaults filled in and its overrides applied. */
export interface Fleet {
  name: string;
  waves: Wave[];
  /** In the order in which they start. */
  clusters: Member[];
}

export interface Wave {
  concurrency: number;
  /** Whether the wave waits for `approve` before it starts. */
  approval: boolean;
  /** How long to wait after the wave, in milliseconds. */
  soak: number;
}

export interface Member {
  name: string;
  /** Counted from 1. */
  wave: number;
  request: GivenRequest;
  target: Target;
}

/** The state of a cluster's run, or its outcome once it has ended. */
export type ClusterStep = Exclude<RunState, 'planning' | 'finished'> | RunOutcome | 'pending' | 'skipped';

export interface ClusterProgress extends Omit<Member, 'request'> {
  step: ClusterStep;
  /** Set while the fleet holds on a run that ended `partial`, and left out more than its selector asked for. */
  fellShort?: true;
}

/** A finding about one cluster begins its message with the cluster's name. */
export interface FleetFinding extends Finding {
  cluster?: string;
}

/** The answer to a fleet's `progress` query, and the workflow's result. */
export interface FleetProgress {
  fleet: string;
  state: RunState;
  outcome: RunOutcome | null;
  /** The versions that all clusters share. */
  target: Target;
  /** The wave under way, counted from 1. It is 0 until every cluster has been planned. */
  wave: number;
  /** Set from `pause` on, while `state` says `paused` only once nothing is in flight. */
  pauseReason?: string;
  clusters: ClusterProgress[];
  waitingOn: (Wait & FleetFinding)[];
  warnings: (ShownFinding & FleetFinding)[];
  /** Why the fleet was refused. */
  problems: (ShownFinding & FleetFinding)[];
}

export function about<F extends Finding>(cluster: string, finding: F): F & FleetFinding {
  return { ...finding, cluster, message: `${cluster}: ${finding.message}` };
}

/** Whether the fleet has no more to do with a cluster. */
export function isSettled({ step, fellShort }: Pick<ClusterProgress, 'step' | 'fellShort'>): boolean {
  return step === 'upgraded' || step === 'up-to-date' || (step === 'partial' && !fellShort) || step === 'skipped';
}

/** Whether a cluster keeps all others from starting. */
export function isInTrouble({ step, fellShort }: Pick<ClusterProgress, 'step' | 'fellShort'>): boolean {
  return step === 'blocked' || step === 'aborting' || step === 'aborted' || step === 'failed' || fellShort === true;
}

export function outcomeOfFleet(clusters: ClusterProgress[]): RunOutcome {
  if (clusters.some(({ step }) => step === 'partial' || step === 'skipped')) return 'partial';
  return clusters.some(({ step }) => step === 'upgraded') ? 'upgraded' : 'up-to-date';
}

export function sharedTarget(clusters: Pick<Member, 'target'>[]): Target {
  const shared = (product: keyof Target) => {
    const [version, ...others] = new Set(clusters.map(({ target }) => target[product]));
    return others.length === 0 && version !== undefined && { [product]: version };
  };
  return { ...shared('talos'), ...shared('kubernetes') };
}

/** Two names for one cluster would make it its own canary. */
export function aliasProblems(clusters: { name: string; clusterId?: string }[]): FleetFinding[] {
  return clusters.flatMap(({ name, clusterId }) => {
    const first = clusters.find((other) => other.clusterId === clusterId);
    if (clusterId === undefined || !first || first.name === name) return [];
    const message = `This context leads to the same cluster as ${first.name}.`;
    return about(name, {
      reason: 'SameCluster',
      message,
      commands: [command('See the contexts', 'talosctl', 'config', 'contexts')],
    });
  });
}

/** What `belay fleet plan` found. */
export interface FleetPlan {
  fleet: string;
  /** A cluster that could not be read has no `plan`. */
  waves: (Wave & { clusters: { name: string; plan?: Plan }[] })[];
  /** Those of every cluster. Any problem refuses the fleet. */
  problems: FleetFinding[];
  warnings: FleetFinding[];
}

export function showFleetPlan({ fleet, waves, problems, warnings }: FleetPlan): FleetPlan {
  return {
    fleet,
    waves: waves.map((wave) => ({
      ...wave,
      clusters: wave.clusters.map(({ name, plan }) => ({ name, plan: plan && showPlan(plan) })),
    })),
    problems: problems.map(show),
    warnings: warnings.map(show),
  };
}

/** Which cluster the starter of a fleet means by a name, if the fleet's memo says. */
export function identityIn(memo: Record<string, unknown> | undefined, cluster: string): string | undefined {
  const identity: unknown = new Map(Object.entries(memo?.identities ?? {})).get(cluster);
  return typeof identity === 'string' ? identity : undefined;
}
