import { metricMeter } from '@temporalio/workflow';
import type { Change } from '../record.js';
import { stepIn } from './nodes.js';

/** Records how long a node was in the step that it is leaving. */
export function timeStep(cluster: string, change: Change): void {
  const step = stepIn(change);
  if (step === 'pending') return;
  metricMeter
    .createHistogram('belay_step_duration', 'int', 'ms', 'Time that a node spent in a step')
    .record(Date.now() - change.phaseSince, { cluster, step });
}
