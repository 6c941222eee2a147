import { condition } from '@temporalio/workflow';
import type { PlanSummary } from '../activities/cluster/planning.js';
import { blockedUntilFixed } from '../api/outcome.js';
import type { Stage } from '../api/plan.js';
import type { RunOutcome, StageProgress } from '../api/progress.js';
import { HEALTH_CHECKS } from './gates.js';
import { closeNodeHooks } from './hooks.js';
import { Fatal } from './interruptions.js';
import type { Run } from './run.js';
import { waitFor } from './waits.js';

/** A stage is rolled again for nodes that joined meanwhile, but only this often. */
const MOST_PASSES = 3;
const MOST_REMOVED = 50;

export async function takeLock(run: Run): Promise<void> {
  if (run.state.lock === 'held') return;
  run.state.lock = 'wanted';
  run.state.problems = [];
  await waitFor(run, { summary: 'lock the cluster' }, (act, call) => act.takeLock(call));
  run.state.lock = 'held';
}

/** Reads every node and plans from that alone. A problem that has come up during the run blocks it. */
export async function observeAndPlan(run: Run): Promise<PlanSummary> {
  const { state } = run;
  run.checkpoint();
  const briefing = await waitFor(
    run,
    { summary: 'observe and plan', kind: 'reading', onSkip: 'named' },
    async (act, call) => {
      const outcome = await act.planUpgrade(call, { request: run.request, limits: state.limits, scope: 'path' });
      // Nodes in flight are seen through whatever else is wrong.
      const refused = outcome.kind === 'done' && outcome.value.problems.length > 0 && outcome.value.adopt.length === 0;
      return refused ? blockedUntilFixed(...outcome.value.problems) : outcome;
    },
  );
  // A plan for a target that may be about to change is not worth starting on, or ending with.
  await condition(() => !run.hasPendingRequests || run.windingDown);
  run.checkpoint();

  absorb(run, briefing);
  const fresh = briefing.warnings.filter(
    (warning) => !state.planWarnings.some(({ message }) => message === warning.message),
  );
  run.warn(...fresh);
  if (briefing.adopt.length === 0) await dropParkedWork(run, briefing);
  return briefing;
}

/** With nothing to adopt, whatever an earlier plan left parked no longer applies. */
async function dropParkedWork(run: Run, { next }: PlanSummary): Promise<void> {
  const { state } = run;
  state.flights = [];
  // A `retry` that came while the run was planning is kept for its step. The last health checks just go on.
  const answered = state.waits.filter(({ parked, retried, findings }) => parked && retried && findings.length > 0);
  run.forgetParkedWaits((wait) => !answered.includes(wait) && (next !== undefined || wait.summary !== HEALTH_CHECKS));
  for (const wait of answered) wait.findings = [];
  await closeNodeHooks(run);
  run.checkpoint();
}

export function outcomeOf({ state }: Run, { partial }: PlanSummary): RunOutcome {
  if (partial || state.limits.skipped.length > 0 || state.limits.skipManifests) return 'partial';
  return state.changed ? 'upgraded' : 'up-to-date';
}

/** Brings the progress in line with a new plan. What has been done stays counted. */
export function absorb(run: Run, { nodes, controlPlanes, outline }: PlanSummary): void {
  const { state } = run;
  const same = (a: StageProgress) => (b: StageProgress) => a.kind === b.kind && a.to === b.to;
  const past = state.stages.filter((stage) => stage.done > 0 && !outline.some(same(stage)));
  const ahead = outline.map((stage) => {
    const done = state.stages.find(same(stage))?.done ?? 0;
    return { ...stage, done, total: done + stage.total };
  });
  state.stages = [...past.map((stage) => ({ ...stage, total: stage.done })), ...ahead];

  const present = new Set(nodes.map(({ name }) => name));
  const removed = state.nodes.filter(({ name }) => !present.has(name)).slice(-MOST_REMOVED);
  run.setNodes([...nodes, ...removed.map((node) => ({ ...node, step: 'removed' as const }))]);
  state.controlPlanes = controlPlanes;
  state.observedGeneration = state.generation;
}

export function beginStage(run: Run, stage: Stage): void {
  const { state } = run;
  if ((state.passes[keyOf(stage)] ?? 0) < MOST_PASSES) {
    state.stage = stage;
    state.stageOpen = false;
    return;
  }
  const message = `Nodes are still behind ${keyOf(stage)} after ${MOST_PASSES} passes.`;
  if (stage.nodes.every(({ name }) => run.isSkipped(name))) throw new Fatal([{ reason: 'NotConverging', message }]);
  run.warn({ reason: 'ClusterKeepsChanging', message: `${message} They are left for another run.` });
  for (const { name } of stage.nodes) run.skipNode(name);
  state.limits.joinedBy ??= new Date().toISOString();
}

export function finishStage({ state }: Run, stage: Stage): void {
  state.stage = undefined;
  state.passes[keyOf(stage)] = (state.passes[keyOf(stage)] ?? 0) + 1;
}

function keyOf({ kind, to }: Stage): string {
  return `${kind} ${to}`;
}
