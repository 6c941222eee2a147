import type { OpenChange, StateOf } from '../../api/carried.js';
import { pack } from '../../api/packed.js';
import { packSteps } from '../../api/stages.js';
import type { Changes } from './changes.js';
import type { Requests } from './requests.js';
import { isOneOf } from './steps.js';
import type { Wait } from './waits.js';

/**
 * Today's planner refuses more than that of 0.1.0, so the new run gets only as much of the old plan as it needs to go
 * on from where it stands: a node whose hooks or drain have begun, or a gate that is blocked. Then it plans again.
 */
export function handOver(
  changes: Changes,
  requests: Requests,
  waits: Wait[],
): { plan: StateOf<'plan'>; record: StateOf<'record'> } {
  const isCurrent = !requests.stale && !changes.isOvertaken;
  // A node that was stopped before it was claimed left no event, only no wait.
  const isUnderWay = (change: OpenChange) => waits.some(({ step }) => step.node === change.node.name);
  const open = [...changes.open.values()].filter((change) => !isPreparing(change) || isUnderWay(change));
  const gate = waits.find(({ step, blocked }) => blocked && isOneOf(step, 'health', 'beforeRun', 'manifests'));
  const goesOn = isCurrent && (gate !== undefined || (changes.stage !== undefined && open.some(isPreparing)));

  const { at, nodes, controlPlanes, stages } = changes.reading;
  const plan = {
    status: goesOn ? 'current' : 'none',
    readAt: at,
    generation: requests.generation - (requests.stale ? 1 : 0),
    clusterId: requests.clusterId,
    controlPlanes,
    nodes: pack(nodes, ({ name, ...node }) => [node, name]),
    stages,
    exceptions: [],
    down: [],
    absent: [],
    warnings: requests.planWarnings,
    stage: goesOn ? restOfStage(changes, open, gate) : undefined,
    passes: [],
    surprises: [],
    joinedBy: changes.limits.joinedBy,
  } satisfies StateOf<'plan'>;
  return { plan, record: changes.record(open) };
}

function restOfStage({ stage }: Changes, open: OpenChange[], gate: Wait | undefined): StateOf<'plan'>['stage'] {
  if (!stage) return undefined;
  // A stage that ends counts as a finished hop, so one that has come as far as its kubelets keeps all that is left.
  const isEndOfHop = stage.kind === 'kubernetes' && stage.steps.every(({ part }) => part === 'kubelet');
  const isOpen = (name: string) => open.some(({ node }) => node.name === name);
  return {
    kind: stage.kind,
    to: stage.to,
    verifyFirst: [],
    steps: packSteps(stage.steps.filter(({ node }) => isEndOfHop || isOpen(node.name))),
    manifests: isEndOfHop && stage.manifests,
    opened: gate === undefined || gate.step.for === 'manifests',
  };
}

function isPreparing({ phase }: OpenChange): boolean {
  return phase === 'preparing' || phase === 'draining';
}
