import { workflowInfo } from '@temporalio/workflow';
import type { HookRun } from '../activities/safeguards/hook-job.js';
import type { Standing } from '../api/claim.js';
import { clusterOf, workflowIdOf } from '../api/cluster-upgrade.js';
import type { Finding } from '../api/finding.js';
import { type RunEvent } from '../api/notification.js';
import type { NodeRef, Plan, PlanLimits, Stage, Target } from '../api/plan.js';
import type { Condition, NodeProgress, RequestRecord, StageProgress } from '../api/progress.js';
import type { GivenRequest, Hook, Request, RequestInput } from '../api/request.js';
import { failure } from './failure.js';

/** All that a run carries over continue-as-new. It is stored data: add optional fields, and change none. */
export interface RunState {
  cluster: string;
  clusterId?: string;
  controlPlanes: NodeRef[];

  given?: GivenRequest;
  request?: Request;
  target: Target;
  generation: number;
  observedGeneration: number;
  /** Every pending request, with its body, and the last few that were judged. */
  requests: (RequestRecord & { body?: unknown; runNow?: boolean })[];

  /** Set while the run is paused. */
  pauseReason?: string;
  runNow: boolean;
  limits: PlanLimits;
  /** `wanted` from the first try, which may have succeeded unseen. */
  lock: 'none' | 'wanted' | 'held';

  /** What is left of the stage under way. Steps are taken out of it as they are done. */
  stage?: Stage;
  /** Whether the stage's images are proved and its opening gates passed. */
  stageOpen: boolean;
  /** Whether the plan has been overtaken, so that the run must wind down and plan again. */
  stale: boolean;
  /** How often each stage has been rolled for this generation, by `kind to`. */
  passes: Record<string, number>;
  flights: Flight[];
  waits: OpenWait[];

  /** Whether the run has reached its first change, and so has announced itself. */
  started: boolean;
  changed: boolean;
  snapshotTaken: boolean;
  /** Whether something has changed since the health checks last passed. */
  healthDue: boolean;
  healthySince?: number;
  hooks: HookSpan[];
  hookSpans: number;
  outbox: RunEvent[];
  /** Whether the last word to those notified was `blocked`. */
  announcedBlock: boolean;
  /** Whether the namespace has the search attribute for a run's state. Absent until that is known. */
  searchable?: boolean;

  stages: StageProgress[];
  nodes: NodeProgress[];
  conditions: Condition[];
  planWarnings: Finding[];
  warnings: Finding[];
  problems: Finding[];
  dryRunPlan?: Plan;
}

/** A node that the run is working on. */
export interface Flight {
  node: string;
  standing: Standing;
}

/** Something that the run is waiting for. */
export interface OpenWait {
  /** The step that waits, such as "drain w-1". */
  summary: string;
  node?: string;
  onSkip: SkipRule;
  findings: Finding[];
  since: number;
  /** When the findings last changed. */
  changedAt: number;
  /** How long a worker has looked. */
  spentMs: number;
  blocked: boolean;
  /** Whether nothing is waiting on it now. Its age, and any answer, go to the same step when that is taken up again. */
  parked?: boolean;
  /** The reason of the block that an operator has answered with `retry`. */
  retried?: string;
  /** Whether an operator has said to go on without it. */
  passed?: boolean;
}

/**
 * What `skip` does to a wait. `node` leaves the waiting node at its versions; `named` does so to the nodes that the
 * findings name; `pass` goes on without what was waited for.
 */
export type SkipRule = 'node' | 'named' | 'pass' | 'never';

/** The hooks around the run, or around one node. Both lists are drawn up when it opens, and shrink as they run. */
export interface HookSpan extends Pick<HookRun, 'key' | 'node' | 'versions'> {
  /** By name, so that a second request can mend one that fails. */
  before: string[];
  after: Hook[];
}

export function newState(input: RequestInput | undefined): RunState {
  return {
    cluster: clusterFromId(input),
    controlPlanes: [],
    target: {},
    generation: 0,
    observedGeneration: 0,
    requests: [],
    runNow: false,
    limits: { skipped: [] },
    lock: 'none',
    stageOpen: false,
    stale: false,
    passes: {},
    flights: [],
    waits: [],
    started: false,
    changed: false,
    snapshotTaken: false,
    healthDue: false,
    hooks: [],
    hookSpans: 0,
    outbox: [],
    announcedBlock: false,
    stages: [],
    nodes: [],
    conditions: [],
    planWarnings: [],
    warnings: [],
    problems: [],
  };
}

/** The fixed ID is what keeps two upgrades of one cluster apart, so no other is accepted. */
function clusterFromId(input: RequestInput | undefined): string {
  const { workflowId } = workflowInfo();
  const cluster = clusterOf(workflowId);
  if (cluster !== undefined) return cluster;
  const right = workflowIdOf(typeof input?.cluster === 'string' ? input.cluster : '<cluster>');
  throw failure('Refused', `The workflow ID must be ${right}, not ${workflowId}.`);
}
