import { setTimeout as sleep } from 'node:timers/promises';
import { type Finding, Trouble } from '../domain/finding.js';
import { blocked, done, type Outcome } from '../domain/outcome.js';
import type { Component, NodeRef } from '../domain/plan.js';
import { hasLifecycleApi } from '../domain/version.js';
import type { Machine } from '../talos/machine.js';
import type { RunningPull } from '../talos/pulls.js';
import { PULL_DEADLINE_MS, pullImage, pullInstaller } from '../talos/upgrade.js';
import { defineActivity, type Look } from './activity.js';
import type { Clusters } from './clusters.js';
import { noticingRemoval } from './node.js';

export interface Pull {
  node: NodeRef;
  images: Partial<Record<Component | 'installer', string>>;
}

export interface PullQuestion {
  pulls: Pull[];
  /** Nodes that do not answer are passed over. */
  ahead: boolean;
}

type Context = Look<{ pulls: Map<string, RunningPull> }>;

const MOST_NAMED = 10;
/** How long a look waits for its pulls before it names those that are still going. */
const LOOK_MS = 1_000;
/** A registry that turns a node away does so within this time. */
const REFUSAL_MS = 5_000;

export function pullActivities(clusters: Clusters) {
  return {
    /**
     * Pulls on all the nodes at once: only a node can prove that it gets an image, as only it has its registry's
     * credentials. The value names those that have pulled.
     */
    pullImages: defineActivity(clusters, async (look: Context, question: PullQuestion): Promise<Outcome<string[]>> => {
      const pulls = join(look, question);
      const all = [...pulls.values()];
      await Promise.race([Promise.all(all.map(({ over }) => over)), sleep(LOOK_MS, undefined, { ref: false })]);

      const troubles = troublesOf(pulls, question.ahead);
      const permanent = troubles.filter(({ severity }) => severity !== 'transient');
      const slow = [...pulls].filter(([, { result }]) => !result).map(([node, pull]) => stillPulling(node, pull));
      if (permanent.length > 0) return blocked(...permanent.slice(0, MOST_NAMED).map(({ finding }) => finding));
      const findings = [...troubles.map(({ finding }) => finding), ...slow].slice(0, MOST_NAMED);
      // A pull is late when Talos gives up on it, whatever `nodes.timeout` says.
      if (findings.length > 0)
        return { kind: 'waiting', findings, ...(troubles.length === 0 && { timeoutMs: PULL_DEADLINE_MS }) };

      for (const pull of all) pull.drop();
      return done([...pulls].filter(([, { result }]) => result === 'pulled').map(([node]) => node));
    }),
  };
}

/** Each node's pull, started if it is not under way. Cancelling the activity cancels them. */
function join(look: Context, { pulls, ahead }: PullQuestion): Map<string, RunningPull> {
  const { cluster, call, signal, memory } = look;
  const joined = memory.pulls ?? new Map<string, RunningPull>();
  const dropAll = () => {
    for (const pull of joined.values()) pull.drop();
  };
  if (!memory.pulls) signal.addEventListener('abort', dropAll);
  memory.pulls = joined;
  for (const pull of pulls.filter(({ node }) => !joined.has(node.name))) {
    const key = JSON.stringify([call.run, pull]);
    const start = (stop: AbortSignal) => pullAll(look, pull, stop);
    joined.set(
      pull.node.name,
      cluster.pulls.join(key, ahead ? start : (stop) => noticingRemoval(cluster, pull.node, () => start(stop))),
    );
  }
  return joined;
}

/** Takes out the pulls that have failed, so that the next look tries them again. */
function troublesOf(pulls: Map<string, RunningPull>, ahead: boolean): Trouble[] {
  return [...pulls].flatMap(([node, pull]) => {
    if (typeof pull.result !== 'object') return [];
    const { error } = pull.result;
    pull.drop();
    if (!(error instanceof Trouble)) throw error;
    if (ahead && error.finding.reason === 'Unreachable') return [];
    pulls.delete(node);
    return [error];
  });
}

async function pullAll(look: Context, { node, images }: Pull, signal: AbortSignal): Promise<void> {
  const machine = look.cluster.machine(node);
  await Promise.all(
    Object.entries(images).map(([use, image]) =>
      use === 'installer'
        ? fetchInstaller(look, machine, image, signal)
        : pullImage(machine, image, use === 'kubelet' ? 'system' : 'pod', signal),
    ),
  );
}

async function fetchInstaller({ cluster, call }: Context, machine: Machine, image: string, signal: AbortSignal) {
  const isKept = hasLifecycleApi(await machine.version());
  const pull = isKept ? pullInstaller(machine, image, signal) : pullImage(machine, image, 'system', signal);
  const proved = cluster.pulls.firstToSucceed(`${call.run} ${image}`, pull);
  // Up to Talos 1.12 the upgrade call pulls again, into a store of its own, so this pull need only show that it could.
  await (isKept ? pull : Promise.race([pull, Promise.all([proved, sleep(REFUSAL_MS, undefined, { ref: false })])]));
}

function stillPulling(node: string, { startedAt }: RunningPull): Finding {
  const seconds = Math.round((Date.now() - startedAt) / 1000);
  const time = seconds < 60 ? `${seconds} s` : `${Math.floor(seconds / 60)} min`;
  return { reason: 'Pulling', message: `${node} has been pulling its images for ${time}.`, node };
}
