import { workflowInfo } from '@temporalio/workflow';
import type { Finding } from '../../api/finding.js';
import {
  type ClusterStep,
  type FleetFinding,
  type FleetInput,
  fleetIdOf,
  fleetOf,
  isInTrouble,
  type Member,
  type Wave,
} from '../../api/fleet-upgrade.js';
import type { RunOutcome } from '../../api/progress.js';
import { failure } from '../failure.js';
import { Parked, Stopped } from '../interruptions.js';

const MOST_WARNINGS = 100;

/** All that a fleet carries over continue-as-new. It is stored data: add optional fields, and change none. */
export interface FleetState {
  name: string;
  waves: Wave[];
  clusters: ClusterState[];
  /** The wave under way, counted from 1. It is 0 until every cluster has been planned. */
  wave: number;
  /** Which part of the wave is under way, and since when. */
  phase: 'approval' | 'clusters' | 'soak' | 'done';
  since: number;
  /** Set while the fleet is paused. */
  pauseReason?: string;
  warnings: FleetFinding[];
  problems: FleetFinding[];
}

export interface ClusterState extends Member {
  step: ClusterStep;
  since: number;
  causes: Finding[];
  /** Set while the cluster is in flight. */
  run?: {
    /** Whether someone else started it, so that the fleet's own is still to come. */
    isForeign?: boolean;
    /** Of the fleet's own run. */
    firstRunId?: string;
    /** The latest continuation that has been seen. */
    runId?: string;
  };
}

/** A fleet's state, and what follows from it. Message handlers record intent here; the main loop acts on it. */
export class Rollout {
  /** Aborting is never carried over continue-as-new, so it is not part of the state. */
  abort: { reason: string; cancelled: boolean } | undefined;
  /** Whether an abort has stopped waiting for the clusters in flight. */
  givenUp = false;
  outcome: RunOutcome | null = null;

  constructor(readonly state: FleetState) {}

  get wave(): Wave | undefined {
    return this.state.waves[this.state.wave - 1];
  }

  /** The clusters of the wave under way. */
  get members(): ClusterState[] {
    return this.state.clusters.filter(({ wave }) => wave === this.state.wave);
  }

  get inFlight(): ClusterState[] {
    return this.members.filter(({ run }) => run !== undefined);
  }

  /** The one cluster that may start now, if any may. */
  get next(): ClusterState | undefined {
    const { members } = this;
    const isFull = this.inFlight.length >= (this.wave?.concurrency ?? 0);
    if (isFull || this.state.pauseReason !== undefined || members.some(isInTrouble)) return undefined;
    return members.find(({ step }) => step === 'pending');
  }

  /** Whether the fleet should stop what it is doing, to abort or to continue as new. */
  get windingDown(): boolean {
    return this.abort !== undefined || workflowInfo().continueAsNewSuggested;
  }

  checkpoint(): void {
    if (this.abort) throw new Stopped();
    if (this.windingDown) throw new Parked();
  }

  enter(phase: FleetState['phase']): void {
    Object.assign(this.state, { phase, since: Date.now() } satisfies Partial<FleetState>);
  }

  beginNextWave(): void {
    this.state.wave += 1;
    this.enter(this.wave?.approval ? 'approval' : 'clusters');
  }

  setStep(cluster: ClusterState, step: ClusterStep, causes: Finding[] = []): void {
    if (cluster.step !== step) cluster.since = Date.now();
    Object.assign(cluster, { step, causes } satisfies Partial<ClusterState>);
  }

  warn(...findings: FleetFinding[]): void {
    this.state.warnings = [...this.state.warnings, ...findings].slice(-MOST_WARNINGS);
  }
}

export function newFleetState(input: FleetInput | undefined): FleetState {
  const { workflowId } = workflowInfo();
  const name = fleetOf(workflowId);
  if (name === undefined) {
    const message = `The workflow ID must be ${fleetIdOf(typeof input?.name === 'string' ? input.name : '<name>')}, not ${workflowId}.`;
    throw failure('Refused', message);
  }
  return { name, waves: [], clusters: [], wave: 0, phase: 'clusters', since: Date.now(), warnings: [], problems: [] };
}
