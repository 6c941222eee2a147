import { type Command, commandLine } from '../api/command.js';
import type { BelayClient } from '../client/index.js';
import { parseSettings, type WorkerSettings } from '../worker/settings.js';
import { ExitCode, ExitError } from './exit.js';
import type { FollowFlags } from './follow.js';
import { interruption } from './interruption.js';
import type { ClusterOptions, TemporalOptions } from './options.js';
import { plainLine } from './render/text.js';
import { connect, findWebUi, isTemporalAbsent } from './temporal.js';

/** The Temporal that a command submits its work to. `signal` is aborted by Ctrl-C, or when an embedded one fails. */
export interface Host {
  client: BelayClient;
  webUi: string | undefined;
  signal: AbortSignal;
}

export interface Work {
  /** What to say at Ctrl-C, when the work goes on without this process. */
  goesOn: Command;
  /** Refuses what would fail anyway, before a server is started for it. */
  beforeEmbedding?(settings: WorkerSettings): Promise<void>;
  /** Returns the exit code. */
  submit(host: Host): Promise<number>;
}

/** Submits to the Temporal that is configured or running. If there is none, this process runs one meanwhile. */
export async function withHost(options: FollowFlags & ClusterOptions & TemporalOptions, work: Work): Promise<number> {
  if (!(await isTemporalAbsent(options))) {
    await using client = await connect(options);
    const signal = interruption(`Stopped following. ${work.goesOn.label}: ${commandLine(work.goesOn)}`);
    return await work.submit({ client, webUi: await findWebUi(options), signal });
  }

  const settings = parseSettings(options);
  await work.beforeEmbedding?.(settings);
  if (options.detach) {
    throw new ExitError(
      ExitCode.badInput,
      '--detach needs a Temporal that outlives this command, and none is running. Start one: belay worker --embedded',
    );
  }
  const interrupted = interruption(
    'Stopped, together with the embedded Temporal. An unfinished upgrade stays as it is, and a node may be left ' +
      'cordoned, until the same command carries on from here.',
  );
  console.error(`No Temporal is running, so this process runs one, with its state in ${settings.stateDir}.`);
  const { withEmbeddedHost } = await import('./embedded-host.js');
  return withEmbeddedHost(settings, interrupted, async (host) => {
    const exitCode = await work.submit(host);
    if (exitCode === ExitCode.blocked) console.error('warning: To answer it, first run: belay worker --embedded');
    await warnOfUnfinished(host.client);
    return exitCode;
  });
}

async function warnOfUnfinished(client: BelayClient): Promise<void> {
  for (const { progress } of await client.list({ openOnly: true })) {
    // The list may lag behind a run that has just ended.
    if ((await client.upgradeOf(progress.cluster).status()).closedAt) continue;
    const name = plainLine(progress.cluster);
    console.error(`warning: The upgrade of ${name} is unfinished. It carries on with: belay worker --embedded`);
  }
}
