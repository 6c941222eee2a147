import pMap from 'p-map';
import { command } from '../../api/command.js';
import { fleetIdOf } from '../../api/fleet-upgrade.js';
import type { FleetHandle, FleetSignal, FleetStatus } from '../../client/index.js';
import { readFleetFile } from '../../input/fleet-file.js';
import { wholeRequest } from '../../operations/request.js';
import { ExitCode, exitCodeOfRefusal } from '../exit.js';
import type { FollowFlags } from '../follow.js';
import { type HostOptions, withHost } from '../host.js';
import { identityOf } from '../identity.js';
import { interruption } from '../interruption.js';
import type { OutputOptions, TemporalOptions } from '../options.js';
import { FleetView, renderFleetStatus } from '../render/fleet.js';
import { printJson } from '../render/run-view.js';
import { colorsFor, renderFinding } from '../render/text.js';
import { connect, linkTo } from '../temporal.js';
import { reportSignal } from './signal-report.js';

export type FleetUpgradeOptions = { file: string } & HostOptions;
export type FleetStatusOptions = { watch?: boolean } & OutputOptions & TemporalOptions;
export type FleetSignalOptions = { reason?: string } & OutputOptions & TemporalOptions;

export async function upgradeFleet(options: FleetUpgradeOptions): Promise<number> {
  const {
    input,
    fleet: { clusters },
  } = await readFleetFile(options.file);
  return withHost(options, {
    goesOn: command('The fleet goes on', 'belay', 'fleet', 'status', input.name, '--watch'),
    workflowId: fleetIdOf(input.name),
    errand: async () => ({
      fleet: input.name,
      requests: new Map(clusters.map(({ name, request }) => [name, wholeRequest(request)])),
    }),
    async submit({ client, webUi, signal }) {
      const known = await pMap(clusters, async ({ name }) => [name, await identityOf(name, options)] as const, {
        concurrency: 1,
      });
      const fleet = await client.startFleet(input, { identities: Object.fromEntries(known) });
      if (webUi) console.error(`Web UI: ${linkTo(webUi, client, fleet)}`);
      return follow(fleet, options, signal);
    },
  });
}

/** Shows the fleet for as long as the flags ask, and returns the exit code. */
async function follow(fleet: FleetHandle, flags: FollowFlags, signal: AbortSignal): Promise<number> {
  using view = new FleetView(flags.output);
  for await (const status of fleet.follow({ signal })) {
    view.update(status);
    const exitCode = exitCodeAt(status, flags);
    if (exitCode !== undefined) return exitCode;
  }
  return ExitCode.failed;
}

function exitCodeAt({ progress, closedAt, failure, stale }: FleetStatus, flags: FollowFlags): number | undefined {
  if (failure === 'Refused') return exitCodeOfRefusal(progress.problems);
  if (closedAt) return failure ? ExitCode.failed : ExitCode.done;
  if (progress.state === 'finished') return undefined;
  if (flags.exitOnBlocked && progress.state === 'blocked') return ExitCode.blocked;
  return flags.detach && (progress.wave > 0 || stale) ? ExitCode.done : undefined;
}

export async function showFleet(name: string, options: FleetStatusOptions): Promise<void> {
  await using client = await connect(options);
  const fleet = client.fleet(name);
  if (options.watch) {
    const signal = interruption();
    await follow(fleet, options, signal).catch((error: unknown) => (signal.aborted ? 0 : Promise.reject(error)));
    return;
  }
  const status = await fleet.status();
  if (status.stale) console.error(`warning: ${renderFinding(status.stale)}`);
  if (options.output === 'json') printJson(status.progress);
  else console.log(renderFleetStatus(status.progress, colorsFor(process.stdout)));
}

export async function signalFleet(
  name: string,
  signal: FleetSignal,
  cluster: string | undefined,
  options: FleetSignalOptions,
): Promise<void> {
  await using client = await connect(options);
  const fleet = client.fleet(name);
  await fleet.signal(signal, { cluster, reason: options.reason });
  reportSignal(signal, `the fleet ${name}`, await fleet.status(), options);
}
