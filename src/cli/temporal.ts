import { command } from '../api/command.js';
import { Trouble } from '../api/finding.js';
import { pageOfRun } from '../api/web-ui.js';
import { type ConnectionSettings, openClient, resolveConnection } from '../client/connection.js';
import { BelayClient, TemporalUnreachableError } from '../client/index.js';
import { TEMPORAL_PORT } from '../network/address.js';
import { isListening, LOOPBACK } from '../worker/ports.js';
import { parseSettings } from '../worker/settings.js';
import type { TemporalOptions } from './options.js';

/** The server that a command talks to: the configured one, or else the place where an embedded one would be. */
export function locateTemporal(options: TemporalOptions): ConnectionSettings & { isConfigured: boolean } {
  const connection = resolveConnection(options);
  const { embeddedPort } = parseSettings({ embeddedPort: options.embeddedPort });
  const isMoved = !connection.isConfigured && embeddedPort !== TEMPORAL_PORT;
  return isMoved ? { ...connection, address: `${LOOPBACK}:${embeddedPort}` } : connection;
}

/** Whether nothing is configured, and nothing answers in the usual place. */
export async function isTemporalAbsent(options: TemporalOptions): Promise<boolean> {
  const { address, isConfigured } = locateTemporal(options);
  if (isConfigured) return false;
  const { hostname, port } = new URL(`tcp://${address}`);
  return !(await isListening({ host: hostname, port: Number(port) }));
}

export async function connect(options: TemporalOptions): Promise<BelayClient> {
  const temporal = locateTemporal(options);
  try {
    return new BelayClient(await openClient(temporal), options);
  } catch (error) {
    if (!(error instanceof TemporalUnreachableError) || temporal.isConfigured) throw error;
    throw new Trouble('transient', {
      reason: 'Unreachable',
      message: `${error.message} Name a server with --address, or start the embedded one.`,
      commands: [command('Start it', 'belay', 'worker', '--embedded')],
    });
  }
}

/** The Web UI's address: as given, or else where the `temporal` program's own server on this machine has it. */
export async function findWebUi(options: TemporalOptions): Promise<string | undefined> {
  if (options.webUi) return options.webUi;
  const [, host, port] = /^(localhost|127\.0\.0\.1):(\d+)$/.exec(locateTemporal(options).address) ?? [];
  const uiPort = Number(port) + 1000;
  return host && uiPort <= 65_535 && (await isListening({ host, port: uiPort }))
    ? `http://${host}:${uiPort}`
    : undefined;
}

export function linkTo(webUi: string, { temporal }: BelayClient, run: { workflowId: string; runId?: string }): string {
  return pageOfRun(webUi, temporal.options.namespace, run.workflowId, run.runId);
}
