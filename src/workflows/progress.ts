import { workflowInfo } from '@temporalio/workflow';
import { signalCommand } from '../domain/contract.js';
import type { Progress, RunState, Wait } from '../domain/progress.js';
import type { Run } from './run.js';
import type { OpenWait } from './state.js';

export function progressOf(run: Run): Progress {
  const { state } = run;
  const waitingOn = [...state.waits.flatMap(waitsOf), ...windowWait(run)];
  return {
    cluster: state.cluster,
    state: stateOf(run, waitingOn),
    outcome: run.outcome,
    generation: state.generation,
    observedGeneration: state.observedGeneration,
    target: state.target,
    stages: state.stages,
    nodes: state.nodes,
    waitingOn,
    conditions: state.conditions,
    requests: state.requests.map(({ id, receivedAt, verdict, message }) => ({ id, receivedAt, verdict, message })),
    warnings: [...state.planWarnings, ...state.warnings],
    problems: state.problems,
    plan: state.dryRunPlan,
  };
}

function stateOf(run: Run, waitingOn: Wait[]): RunState {
  if (run.outcome) return 'finished';
  if (run.aborting) return 'aborting';
  if (run.blocked) return 'blocked';
  if (!run.idle) return 'running';
  if (run.paused) return 'paused';
  if (waitingOn.length > 0) return 'waiting';
  return run.state.stage ? 'running' : 'planning';
}

function waitsOf({ findings, since, blocked, node }: OpenWait): Wait[] {
  const { workflowId } = workflowInfo();
  return findings.map((finding) => ({
    ...finding,
    node: finding.node ?? node,
    since: new Date(since).toISOString(),
    remedy:
      finding.remedy ??
      signalCommand(workflowId, finding.reason === 'Soaking' ? 'skip' : 'retry', node ? { node } : undefined),
    ...(blocked && { blocked }),
  }));
}

function windowWait(run: Run): Wait[] {
  const { open, changesAt, since } = run.window;
  if (open || !run.state.stage) return [];
  const opens =
    changesAt === undefined ? 'None will open again.' : `The next opens at ${new Date(changesAt).toISOString()}.`;
  return [
    {
      reason: 'OutsideWindow',
      message: `No maintenance window is open. ${opens}`,
      since: new Date(since).toISOString(),
      remedy: signalCommand(workflowInfo().workflowId, 'run-now'),
    },
  ];
}
