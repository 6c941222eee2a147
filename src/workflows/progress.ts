import { workflowInfo } from '@temporalio/workflow';
import { signalCommand } from '../api/command.js';
import { show } from '../api/finding.js';
import { showPlan } from '../api/plan.js';
import type { Progress, RunState, Wait } from '../api/progress.js';
import type { Run } from './run.js';
import type { OpenWait } from './state.js';

export function progressOf(run: Run): Progress {
  const { state } = run;
  const waitingOn = waitingOnOf(run).map(show);
  return {
    cluster: state.cluster,
    state: stateOf(run),
    outcome: run.outcome,
    generation: state.generation,
    observedGeneration: state.observedGeneration,
    target: state.target,
    stages: state.stages,
    nodes: state.nodes,
    waitingOn,
    conditions: state.conditions,
    requests: state.requests.map(({ id, receivedAt, verdict, message }) => ({ id, receivedAt, verdict, message })),
    warnings: [...state.planWarnings, ...state.warnings].map(show),
    problems: state.problems.map(show),
    plan: state.dryRunPlan && showPlan(state.dryRunPlan),
  };
}

export function waitingOnOf(run: Run): Wait[] {
  return [...run.state.waits.flatMap(waitsOf), ...windowWait(run)];
}

export function stateOf(run: Run): RunState {
  if (run.outcome) return 'finished';
  if (run.aborting) return 'aborting';
  if (run.blocked) return 'blocked';
  if (!run.idle) return 'running';
  if (run.paused) return 'paused';
  if (isOutsideWindow(run) || run.state.waits.some(({ findings }) => findings.length > 0)) return 'waiting';
  return run.state.stage ? 'running' : 'planning';
}

function waitsOf({ findings, since, blocked, node }: OpenWait): Wait[] {
  const { workflowId } = workflowInfo();
  return findings.map((finding) => ({
    ...finding,
    node: finding.node ?? node,
    since: new Date(since).toISOString(),
    commands: finding.commands ?? [signalCommand('Try again', workflowId, 'retry', node ? { node } : undefined)],
    ...(blocked && { blocked }),
  }));
}

export function isOutsideWindow(run: Run): boolean {
  return run.state.stage !== undefined && !run.window.open;
}

function windowWait(run: Run): Wait[] {
  if (!isOutsideWindow(run)) return [];
  const { changesAt, since } = run.window;
  const opens =
    changesAt === undefined ? 'None will open again.' : `The next opens at ${new Date(changesAt).toISOString()}.`;
  return [
    {
      reason: 'OutsideWindow',
      message: `No maintenance window is open. ${opens}`,
      since: new Date(since).toISOString(),
      commands: [signalCommand('Ignore the windows', workflowInfo().workflowId, 'run-now')],
    },
  ];
}
