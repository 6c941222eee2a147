import { z } from 'zod';
import { clusterOf } from '../api/cluster-upgrade.js';
import { about, isInTrouble, isSettled } from '../api/fleet-upgrade.js';
import { CARRIED_FORMAT } from '../api/format.js';
import { describeTarget } from '../api/plan.js';
import { type CarriedFleet, type MemberState, type WavesState, wavesSchema } from '../domain/carried/fleet.js';
import { type ControlState, targetSchema } from '../domain/carried/shared.js';
import { controlOf, findingsSchema, isAbort } from './control.js';
import { fieldsOf } from './fields.js';
import type { Activity, Event, History } from './history.js';
import { callSchema, outcomeSchema } from './outcome.js';

const memberSchema = wavesSchema.shape.clusters.element;

const fleetSchema = z.object({
  waves: wavesSchema.shape.waves,
  clusters: z.array(memberSchema.pick({ name: true, wave: true, request: true, target: true })),
});

const readingSchema = z.object({
  runId: z.string().optional(),
  step: memberSchema.shape.step,
  ended: z.boolean(),
  causes: findingsSchema,
  reached: targetSchema.default({}),
});

const MOST_PLAN_WARNINGS = 10;

/** Where a fleet of 0.1.0 stands. One that has not planned every cluster plans again, which changes nothing. */
export function carriedFleetOf(history: History): CarriedFleet {
  const fleet = new Fleet(history);
  for (const event of history.events) fleet.apply(event);
  const { state, warnings } = fleet;
  const isPlanned = state.wave > 0;
  const control = controlOf('fleet', history, isPlanned ? warnings : []);
  return { format: CARRIED_FORMAT, control, waves: isPlanned ? state : undefined };
}

class Fleet {
  readonly state: WavesState;
  readonly warnings: ControlState['warnings'] = [];
  #planned = 0;
  #aborting = false;
  #now: number;

  constructor({ carried, startedAt }: History) {
    const unplanned: WavesState = { waves: [], clusters: [], wave: 0, phase: 'clusters', since: startedAt };
    this.state = wavesSchema.parse({ ...unplanned, ...carried });
    this.#now = startedAt;
  }

  apply(event: Event): void {
    this.#now = event.at;
    this.#aborting ||= isAbort(event);
    if (event.kind === 'signal') this.#obey(event.name, event.args[0]);
    if (event.kind === 'child') this.#started(event.workflowId, event.runId);
    if (event.kind === 'task' && !this.#aborting) this.#moveOn();
    // The new fleet makes any reading again that the old one never saw.
    if (event.kind === 'completed' && event.seen) this.#read(event.activity, event.result);
  }

  #obey(signal: string, input: unknown): void {
    const { phase, clusters } = this.state;
    const { cluster: name, reason, ...strays } = fieldsOf(input);
    const addressed = clusters.filter((one) => (name === undefined ? isInTrouble(one) : one.name === name));

    if (signal === 'approve' && phase === 'approval') this.#enter('clusters');
    if (signal === 'retry')
      for (const one of addressed) if (isInTrouble(one) && !one.run) this.#setStep(one, 'pending');
    if (signal !== 'skip' || this.#aborting || (name === undefined && Object.keys(strays).length > 0)) return;
    if (name === undefined && phase === 'soak') return this.#enter('done');
    for (const one of addressed.filter((one) => !isSettled(one))) {
      const message = `Skipped${reason ? ` (${reason})` : ''}.${one.run ? ' Its run is left as it is.' : ''}`;
      this.warnings.push(about(one.name, { reason: 'Skipped', message }));
      this.#setStep(one, 'skipped');
      one.run = undefined;
    }
  }

  /** A start that has no answer leaves its cluster pending. The new fleet then waits for any run that came of it. */
  #started(workflowId: string, runId: string | undefined): void {
    const cluster = this.state.clusters.find(({ name }) => name === clusterOf(workflowId));
    if (!cluster || isSettled(cluster)) return;
    cluster.run = runId === undefined ? { isForeign: true } : { firstRunId: runId, runId };
    this.#setStep(cluster, 'running');
  }

  #read({ type, summary, args }: Activity, result: unknown): void {
    if (type === 'readFleet') this.#lineUp(fleetSchema.parse(result));
    if (type === 'planUpgrade') this.#notePlan(callSchema.parse(args[0]).cluster, outcomeSchema.parse(result));
    const followed = this.state.clusters.find(({ name }) => summary === `follow ${name}`);
    if (followed) this.#follow(followed, readingSchema.parse(result));
  }

  #lineUp({ waves, clusters }: z.output<typeof fleetSchema>): void {
    this.state.waves = waves;
    this.state.clusters = clusters.map((member) => ({ ...member, step: 'pending', since: this.#now, causes: [] }));
  }

  #notePlan(cluster: string, outcome: z.output<typeof outcomeSchema>): void {
    if (outcome.kind !== 'done') return;
    const { warnings } = z.object({ warnings: findingsSchema }).parse(outcome.value);
    this.warnings.push(...warnings.slice(0, MOST_PLAN_WARNINGS).map((warning) => about(cluster, warning)));
    this.#planned += 1;
  }

  #follow(cluster: MemberState, reading: z.output<typeof readingSchema>): void {
    const { run, target } = cluster;
    const { runId, step, ended, causes, reached } = reading;
    if (!run) return;
    cluster.run = ended ? undefined : { ...run, runId };
    if (!ended || isInTrouble(reading)) return this.#setStep(cluster, step, causes);
    if (run.isForeign) return this.#setStep(cluster, 'pending');

    const products = ['talos', 'kubernetes'] as const;
    if (products.every((key) => [undefined, reached[key]].includes(target[key]))) return this.#setStep(cluster, step);
    const message = `Its run was given another target, and ended at ${describeTarget(reached)}.`;
    this.#setStep(cluster, 'failed', [{ reason: 'TargetChanged', message }]);
  }

  /** A history has no event for the end of a phase, so that follows from the state, as it did in the workflow. */
  #moveOn(): void {
    const { state } = this;
    if (state.wave === 0 && this.#planned > 0 && this.#planned === state.clusters.length) this.#beginNextWave();
    for (let wave = state.waves[state.wave - 1]; wave; wave = state.waves[state.wave - 1]) {
      const isRolled = state.clusters.every((cluster) => cluster.wave !== state.wave || isSettled(cluster));
      if (isRolled && state.phase === 'clusters') this.#enter('soak');
      const isSoaking = state.phase === 'soak' && this.#now < state.since + wave.soak;
      if (!isRolled || isSoaking) return;
      this.#beginNextWave();
    }
  }

  #beginNextWave(): void {
    this.state.wave += 1;
    this.#enter(this.state.waves[this.state.wave - 1]?.approval ? 'approval' : 'clusters');
  }

  #enter(phase: WavesState['phase']): void {
    this.state.phase = phase;
    this.state.since = this.#now;
  }

  #setStep(cluster: MemberState, step: MemberState['step'], causes: MemberState['causes'] = []): void {
    if (cluster.step !== step) cluster.since = this.#now;
    cluster.step = step;
    cluster.causes = causes;
  }
}
