import { type BelayClient, NoSuchRunError } from '../../client/index.js';
import { type Finding, shellWord } from '../../domain/finding.js';
import { type GivenRequest, parseRequest } from '../../domain/request.js';
import { readRequestFiles } from '../../input/request-files.js';
import { loadContext } from '../../input/talosconfig.js';
import { parseSettings } from '../../worker/settings.js';
import { defaultCluster } from '../default-cluster.js';
import { ExitCode, ExitError } from '../exit.js';
import { type FollowFlags, followRequest } from '../follow.js';
import { interruption } from '../interruption.js';
import type { ClusterOptions, RequestOptions, TemporalOptions } from '../options.js';
import { plainLine, renderFinding } from '../render/text.js';
import { connect, findWebUi, isTemporalAbsent, linkTo } from '../temporal.js';

export type UpgradeOptions = RequestOptions & FollowFlags & ClusterOptions & TemporalOptions;

export async function upgrade(options: UpgradeOptions): Promise<number> {
  const { given, warnings } = await readRequestFiles(options.file ?? [], options);
  for (const warning of warnings) console.error(`warning: ${renderFinding(warning)}`);
  // A request that is not whole can still be a change to a running upgrade, unless it changes nothing at all.
  const parsed = parseRequest(given);
  const notWhole = parsed.ok ? undefined : refusal(parsed.problems);
  if (notWhole && Object.keys(given).every((key) => key === 'cluster')) throw notWhole;
  const cluster = given.cluster ?? (await defaultCluster(options));

  if (await isTemporalAbsent(options)) {
    if (notWhole) throw notWhole;
    return upgradeEmbedded(cluster, given, options);
  }
  await using client = await connect(options);
  if (notWhole && !(await isRunning(client, cluster))) throw notWhole;
  const signal = interruption(`Stopped following. The upgrade goes on: belay status ${shellWord(cluster)} --watch`);
  return await submit({ client, webUi: await findWebUi(options), signal }, cluster, given, options);
}

async function upgradeEmbedded(cluster: string, given: GivenRequest, options: UpgradeOptions): Promise<number> {
  if (options.detach) {
    throw new ExitError(
      ExitCode.badInput,
      '--detach needs a Temporal that outlives this command, and none is running. Start one: belay worker --embedded',
    );
  }
  const settings = parseSettings(options);
  const { talosconfig, clusterName } = settings;
  await loadContext(talosconfig, cluster === clusterName ? await defaultCluster({ talosconfig }) : cluster);

  const interrupted = interruption(
    'Stopped, together with the embedded Temporal. An unfinished upgrade stays as it is, and a node may be left ' +
      'cordoned, until the same command carries on from here.',
  );
  console.error(`No Temporal is running, so this process runs one, with its state in ${settings.stateDir}.`);
  const { withEmbeddedHost } = await import('../embedded-host.js');
  return withEmbeddedHost(settings, interrupted, async (host) => {
    const exitCode = await submit(host, cluster, given, options);
    for (const { progress } of await host.client.list({ openOnly: true })) {
      if (!(await isRunning(host.client, progress.cluster))) continue;
      const name = plainLine(progress.cluster);
      console.error(`warning: The upgrade of ${name} is unfinished. It carries on with: belay worker --embedded`);
    }
    return exitCode;
  });
}

async function submit(
  { client, webUi, signal }: { client: BelayClient; webUi: string | undefined; signal: AbortSignal },
  cluster: string,
  given: GivenRequest,
  flags: FollowFlags,
): Promise<number> {
  const submission = await client.request(cluster, given);
  if (webUi) console.error(`Web UI: ${linkTo(webUi, client, submission.upgrade)}`);
  return followRequest(submission, flags, signal);
}

async function isRunning(client: BelayClient, cluster: string): Promise<boolean> {
  try {
    return (await client.upgradeOf(cluster).status()).closedAt === undefined;
  } catch (error) {
    if (error instanceof NoSuchRunError) return false;
    throw error;
  }
}

function refusal(problems: Finding[]): ExitError {
  return new ExitError(ExitCode.badInput, problems.map(renderFinding).join('\n'));
}
