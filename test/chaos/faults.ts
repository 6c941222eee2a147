import { randomUUID } from 'node:crypto';
import { HOOKS, type Operator, unlessEnded } from './operator.js';
import type { Machine } from './oracle.js';
import { pick } from './schedule.js';
import { HISTORY_BYTES, LABEL, type Mend, type World } from './world.js';

export interface Aim {
  world: World;
  operator: Operator;
  /** The machine to hit, as it was a moment ago. */
  machine: Machine;
  machines: Machine[];
  cordonedByHand: Set<string>;
  dice: number;
}

/** Returns false if it found nothing to hit, and its mend if it lasts. */
type Fault = (aim: Aim) => Promise<Mend | boolean | undefined>;

const CLAIM = 'talos-belay/claim';
const HOLD = 'talos-belay/hold';
const MOST_MACHINES = 7;

/** A Node may be gone, or Kubernetes down, by the time that someone writes to it. */
const ifPossible = (write: Promise<void>) =>
  write.then(
    () => true,
    () => false,
  );

async function deleteNode({ world, operator, machine: { name } }: Aim, andStop: boolean) {
  if (andStop) {
    operator.note('took down', { node: name });
    await world.stop(name);
  }
  const what = world.isUnproven(name) ? 'deleted unproven' : 'deleted';
  if (await ifPossible(world.deleteNode(name))) operator.note(what, { node: name });
  else if (!andStop) return false;
  return () => boot(world, operator, name);
}

function boot(world: World, operator: Operator, node: string) {
  operator.note('took down', { node });
  return world.boot(node);
}

const REQUESTS: ((operator: Operator) => object)[] = [
  (operator) => operator.newest,
  (operator) => ({ talos: operator.version('talos', 1) }),
  (operator) => ({ kubernetes: operator.version('kubernetes', 1) }),
  (operator) => ({ talos: operator.version('talos', -1) }),
  (operator) => ({ talos: operator.version('talos', -1), allow: ['downgrade'] }),
  (operator) => ({ kubernetes: operator.version('kubernetes', -1) }),
  (operator) => ({ kubernetes: { version: operator.version('kubernetes'), drain: true } }),
  () => ({ nodes: { maxUnavailable: 2 } }),
  () => ({ nodes: { soak: '1s' } }),
  () => ({ nodes: { selector: LABEL } }),
  () => ({ hooks: HOOKS }),
  () => ({ dryRun: true }),
  () => ({ nodez: {} }),
];

/** What can happen to any cluster, and to any run. */
export const FAULTS: Record<string, Fault> = {
  async 'a node dies'({ world, operator, machine: { name, isAlive } }) {
    if (!isAlive) return false;
    operator.note('took down', { node: name });
    await world.stop(name);
    return () => boot(world, operator, name);
  },

  'a node dies, and its Node is deleted': async (aim) => !!aim.machine.node && deleteNode(aim, true),
  'the Node of a live machine is deleted': async (aim) => !!aim.machine.node && deleteNode(aim, false),

  async 'a node goes back to its old Talos'({ world, operator, machine: { name } }) {
    operator.note('reverted', { node: name });
    return world.rollBack(name);
  },

  async 'a node is given an older Kubernetes'({ world, operator, machine: { name, kubernetes } }) {
    const [minor, patch] = kubernetes.at(-1).split(/\.(?=\d+$)/);
    if (Number(patch) < 2) return false;
    operator.note('reverted', { node: name });
    return world.setKubernetes(name, `${minor}.${patch - 1}`);
  },

  async 'a node joins'({ world }) {
    const { length } = world.names();
    if (length >= MOST_MACHINES) return false;
    return ifPossible(world.add(`new-${length}`));
  },

  'a node is rebooted by hand': ({ world, operator, machine }) => boot(world, operator, machine.name),

  async 'a node is upgraded by hand'({ world, operator, machine: { name, kubernetes }, dice }) {
    operator.note('upgraded', { node: name });
    const patches = pick((dice * 2) % 1, [0, 1]);
    // Nobody in their senses takes a kubelet past the API servers' minor.
    if (dice < 0.5 || !kubernetes.at(-1).startsWith('v1.34'))
      return world.installTalos(name, operator.version('talos', patches));
    return world.setKubernetes(name, operator.version('kubernetes', patches));
  },

  async 'a node is cordoned'({ world, machine: { name, node }, cordonedByHand }) {
    if (!node || node.isCordoned || !(await ifPossible(world.setCordon(name, true)))) return false;
    cordonedByHand.add(name);
    return async () => {
      if (await ifPossible(world.setCordon(name, false))) cordonedByHand.delete(name);
      else return 'later';
    };
  },

  async 'a node is uncordoned'({ world, machines }) {
    const cordoned = machines.find(({ node }) => node?.isCordoned);
    return !!cordoned && ifPossible(world.setCordon(cordoned.name, false));
  },

  async 'a node is held'({ world, machine: { name } }) {
    if (!(await ifPossible(world.annotate(name, HOLD, 'true')))) return false;
    return async () => (await ifPossible(world.annotate(name, HOLD, null))) || 'later';
  },

  async 'a claim is removed'({ world, machines }) {
    const claimed = machines.find(({ node }) => node?.annotations.includes(CLAIM));
    return !!claimed && ifPossible(world.annotate(claimed.name, CLAIM, null));
  },

  async 'an API server fails'({ world, operator, dice }) {
    const node = pick(
      dice,
      world.names().filter((name) => name.startsWith('cp')),
    );
    operator.note('broke', { node });
    return world.failApiServer(node);
  },

  'a clock is off by minutes': ({ world, dice }) => world.skewClock(pick(dice, [-10, -2, 2, 10]) * 60_000),

  'continue-as-new is forced': ({ operator }) => operator.signal('noise', { noise: 'x'.repeat(HISTORY_BYTES) }),

  async 'the run is reset'({ world, operator, dice }) {
    const { client, workflowId } = world;
    const { runId, status } = await operator.handle.describe();
    const { events } = await client.workflow.getHandle(workflowId, runId).fetchHistory();
    const task = pick(dice, events.filter((event) => event.workflowTaskCompletedEventAttributes).slice(-20));
    if (!task || status.name !== 'RUNNING') return false;
    operator.note('reset');
    await client.workflowService.resetWorkflowExecution({
      namespace: 'default',
      workflowExecution: { workflowId, runId },
      workflowTaskFinishEventId: task.eventId,
      requestId: randomUUID(),
    });
    world.noteCutOff();
  },

  async 'the run is aborted, cancelled or terminated'({ world, operator, dice }) {
    if (dice < 0.5) return operator.signal('abort');
    operator.note('abort');
    const hit = await unlessEnded(dice < 0.7 ? operator.handle.cancel() : operator.handle.terminate());
    world.noteCutOff();
    return hit;
  },

  async 'the run is paused'({ operator }) {
    return (await operator.signal('pause')) && (() => operator.signal('resume'));
  },

  'any other signal': ({ operator, machine, dice }) =>
    operator.signal(
      pick(dice, ['retry', 'skip', 'resume', 'run-now']),
      pick((dice * 4) % 1, [{}, { node: machine.name }]),
    ),

  'any request': ({ operator, dice }) => operator.signal('request', pick(dice, REQUESTS)(operator)),
};
