import pMap from 'p-map';
import type { Pull, PullQuestion } from '../../api/activities.js';
import { type Finding, Trouble } from '../../api/finding.js';
import { blocked, done, type Outcome, waiting } from '../../api/outcome.js';
import { IMAGE_KEYS } from '../../domain/machine-config/images.js';
import { hasLifecycleApi } from '../../domain/versions/version.js';
import type { Cluster, Clusters } from '../../operations/clusters.js';
import { requireNode } from '../../operations/node.js';
import { requireTrustedImage } from '../../operations/trust.js';
import { isUnreachable } from '../../talos/errors.js';
import { type LongCall, waitBriefly } from '../../talos/long-calls.js';
import { PULL_DEADLINE_MS, pullImage, pullInstaller } from '../../talos/upgrade.js';
import { type ActivityContext, defineActivity } from '../activity.js';

type RunningPull = LongCall<unknown>;
type Context = ActivityContext<{ pulls: Map<string, RunningPull> }>;

const MOST_NAMED = 10;
/** A registry that turns a node away does so within this time. */
const REFUSAL_MS = 5_000;

export function pullActivities(clusters: Clusters) {
  return {
    /**
     * Pulls on all the nodes at once: only a node can prove that it gets an image, as only it has its registry's
     * credentials. The value names those that have pulled.
     */
    pullImages: defineActivity(
      clusters,
      async (context: Context, question: PullQuestion): Promise<Outcome<string[]>> => {
        const pulls = join(context, question);
        await waitBriefly([...pulls.values()]);

        const troubles = await troublesOf(context.cluster, pulls, question);
        const permanent = troubles.filter(({ severity }) => severity !== 'transient');
        const untrusted = permanent.find(({ finding }) => finding.reason === 'NotTrusted');
        if (untrusted) throw untrusted;
        if (permanent.length > 0) return blocked(...permanent.slice(0, MOST_NAMED).map(({ finding }) => finding));
        const slow = awaited(pulls, question);
        const findings = [...troubles.map(({ finding }) => finding), ...slow].slice(0, MOST_NAMED);
        if (troubles.length > 0) return waiting(...findings);
        // A pull is late when Talos gives up on it, whatever `nodes.timeout` says.
        if (slow.length > 0) return { kind: 'waiting', findings, timeoutMs: PULL_DEADLINE_MS };

        const pulled = [...pulls].filter(([, pull]) => hasPulled(pull));
        for (const [, pull] of pulled) pull.drop();
        return done(pulled.map(([node]) => node));
      },
    ),
  };
}

/** Each node's pull, started if it is not under way. Cancelling the activity cancels them. */
function join({ cluster, call, signal, memory }: Context, { pulls }: PullQuestion): Map<string, RunningPull> {
  const joined = memory.pulls ?? new Map<string, RunningPull>();
  const dropAll = () => {
    for (const pull of joined.values()) pull.drop();
  };
  if (!memory.pulls) signal.addEventListener('abort', dropAll);
  memory.pulls = joined;
  for (const pull of pulls.filter(({ node }) => !joined.has(node.name))) {
    const running = cluster.pulls.join(JSON.stringify([call.run, pull]), (stop) => pullAll(cluster, pull, stop));
    joined.set(pull.node.name, running);
  }
  return joined;
}

async function pullAll(cluster: Cluster, { node, images }: Pull, signal: AbortSignal): Promise<undefined> {
  const machine = cluster.machine(node);
  await pMap(IMAGE_KEYS, async (use) => {
    const image = images[use];
    if (image === undefined) return;
    await requireTrustedImage(cluster, node, use, image);
    if (use === 'installer' && hasLifecycleApi(await machine.version())) await pullInstaller(machine, image, signal);
    else await pullImage(machine, image, use === 'installer' || use === 'kubelet' ? 'system' : 'pod', signal);
  });
}

function hasPulled(pull: RunningPull | undefined): boolean {
  return pull?.result !== undefined && 'value' in pull.result;
}

/** Takes out the pulls that have failed, so that the next look tries them again. */
async function troublesOf(cluster: Cluster, running: Map<string, RunningPull>, { pulls, ahead }: PullQuestion) {
  const troubles: Trouble[] = [];
  for (const { node } of pulls) {
    const pull = running.get(node.name);
    if (!pull?.result || !('error' in pull.result)) continue;
    const { error } = pull.result;
    pull.drop();
    if (!(error instanceof Trouble)) throw error;
    if (ahead && error.finding.reason === 'Unreachable') continue;
    running.delete(node.name);
    // A machine that does not answer may have left the cluster.
    if (isUnreachable(error)) await requireNode(cluster, node.name);
    troubles.push(error);
  }
  return troubles;
}

/** The pulls to wait for. Once an image is proved, a slow node is waited for only at its own turn. */
function awaited(running: Map<string, RunningPull>, { pulls, ahead }: PullQuestion): Finding[] {
  const proved = new Set(
    pulls.flatMap(({ node, images }) => (hasPulled(running.get(node.name)) ? Object.values(images) : [])),
  );
  return pulls.flatMap(({ node: { name }, images }) => {
    const pull = running.get(name);
    if (!pull || pull.result) return [];
    const ms = Date.now() - pull.startedAt;
    const canWait = Object.values(images).every((image) => proved.has(image));
    if (ahead && canWait && ms >= REFUSAL_MS) return [];
    const time = ms < 60_000 ? `${Math.round(ms / 1000)} s` : `${Math.floor(ms / 60_000)} min`;
    return [{ reason: 'Pulling', message: `${name} has been pulling its images for ${time}.`, node: name }];
  });
}
