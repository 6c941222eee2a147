import type { OpenWait } from '../../api/carried.js';
import type { WaitId } from '../../workflows/cluster/waits/table.js';

/** Something that a run of 0.1.0 waited for, under the name that it has now. */
export interface Step extends WaitId {
  onSkip: OpenWait['onSkip'];
}

/** 0.1.0 knew a wait by its label alone. The first that matches counts. */
const LABELS: [RegExp, Step['for'], Step['onSkip'], subject?: string][] = [
  [/^lock the cluster$/, 'lock', 'never'],
  [/^observe and plan$/, 'plan', 'named'],
  [/^pull images$/, 'images', 'named'],
  [/^health checks$/, 'health', 'pass'],
  [/^wait for room in the budget$/, 'room', 'named'],
  [/^etcd snapshot$/, 'snapshot', 'pass'],
  [/^sync manifests$/, 'manifests', 'pass'],
  [/^release claims$/, 'sweep', 'pass'],
  [/^unlock the cluster$/, 'unlock', 'pass'],

  [/^prepare (?<node>\S+)$/, 'prepare', 'node'],
  [/^reach (?<node>\S+)$/, 'reach', 'node'],
  [/^pull on (?<node>\S+)$/, 'pull', 'node'],
  [/^check etcd for (?<node>\S+)$/, 'cover', 'node'],
  [/^drain (?<node>\S+)$/, 'drain', 'node'],
  [/^detach volumes of (?<node>\S+)$/, 'volumes', 'pass'],
  [/^uncordon (?<node>\S+)$/, 'standDown', 'never'],

  [/^install on (?<node>\S+)$/, 'install', 'node'],
  [/^reboot (?<node>\S+)$/, 'reboot', 'node'],
  [/^verify (?<node>\S+)$/, 'verify', 'node'],
  [/^await retry of (?<node>\S+)$/, 'retry', 'node'],
  [/^commit (?<node>\S+)$/, 'configure', 'node', 'kubelet'],
  [/^update (?<subject>kubelet) on (?<node>\S+)$/, 'update', 'node'],
  [/^update (?<subject>\S+) on (?<node>\S+)$/, 'update', 'never'],
  [/^configure (?<subject>\S+) on (?<node>\S+)$/, 'configure', 'never'],
  [/^release (?<node>\S+)$/, 'release', 'never'],

  [/^beforeRun hook (?<subject>\S+)$/, 'beforeRun', 'pass'],
  [/^beforeNode hook (?<subject>\S+) for (?<node>\S+)$/, 'beforeNode', 'node'],
  [/^afterNode hook (?<subject>\S+) for (?<node>\S+)$/, 'afterNode', 'pass'],
  [/^afterRun hook (?<subject>\S+)$/, 'afterRun', 'pass'],
];

/** Activities that ran beside the upgrade, such as notifications, are no steps. */
export function stepOf(label: string): Step | undefined {
  for (const [pattern, kind, onSkip, subject] of LABELS) {
    const match = pattern.exec(label);
    if (match) return { for: kind, onSkip, subject: match.groups?.subject ?? subject, node: match.groups?.node };
  }
  return undefined;
}

export function isOneOf(step: Step, ...kinds: Step['for'][]): boolean {
  return kinds.includes(step.for);
}

/** Whether only a stage that had passed its opening gates, and the run's before hooks, could take this step. */
export function isWorkOfStage(step: Step): boolean {
  // A kubelet is also configured when its claim is adopted.
  if (step.for === 'configure') return step.subject !== 'kubelet';
  return isOneOf(step, 'room', 'prepare', 'reach', 'pull', 'snapshot', 'beforeNode', 'drain', 'manifests');
}
