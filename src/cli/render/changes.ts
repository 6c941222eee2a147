import { describeEstimate } from '../../api/estimate.js';
import { describeTarget } from '../../api/plan.js';
import type { Progress } from '../../api/progress.js';
import { describeStage } from '../../api/stages.js';
import { describeWait, notableWaits, renderPause } from './progress.js';
import { plainLine } from './text.js';

/** What happened between two looks at a run, one line for each change. */
export function describeChanges(before: Progress | undefined, now: Progress): string[] {
  return [
    ...newLines(before, now, ({ cluster, state, target }) =>
      state === 'finished' ? [] : [plainLine(`${cluster}: ${state} (${describeTarget(target) || 'no target yet'})`)],
    ),
    ...newLines(before, now, ({ nodes }) =>
      nodes
        .filter(({ step }) => step !== 'pending')
        .map(({ name, step, talos, kubelet }) =>
          plainLine(step === 'done' ? `${name}: done (Talos ${talos}, kubelet ${kubelet})` : `${name}: ${step}`),
        ),
    ),
    ...newLines(before, now, ({ stages }) =>
      stages.map((stage) => `${plainLine(describeStage(stage))}: ${stage.done}/${stage.total} steps`),
    ),
    ...newLines(before, now, (progress) => [...renderPause(progress), ...notableWaits(progress).map(describeWait)]),
    // It moves with every look, so it is told only when a step ends.
    ...(before?.estimate && stepsDone(before) === stepsDone(now)
      ? []
      : newLines(before, now, ({ estimate }) => (estimate ? [describeEstimate(estimate, 'left')] : []))),
  ];
}

function stepsDone({ stages }: Progress): string {
  return stages.map(({ done }) => done).join();
}

function newLines(before: Progress | undefined, now: Progress, linesOf: (progress: Progress) => string[]): string[] {
  const known = new Set(before && linesOf(before));
  return linesOf(now).filter((line) => !known.has(line));
}
