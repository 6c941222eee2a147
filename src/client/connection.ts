import { status } from '@grpc/grpc-js';
import { Client, Connection, isGrpcServiceError, type TLSConfig } from '@temporalio/client';
import { loadClientConfigProfile, toClientOptions } from '@temporalio/envconfig';
import { messageOf } from '../api/finding.js';
import { TemporalSettingsError, TemporalUnreachableError } from './errors.js';

export const DEFAULT_PORT = 7233;
const CONNECT_TIMEOUT_MS = 10_000;

/** What is left out comes from `TEMPORAL_*` variables and temporal.toml, as it does for the `temporal` CLI. */
export interface ConnectOptions {
  /** Default: `localhost:7233`. */
  address?: string;
  /** Default: `default`. */
  namespace?: string;
  /** A profile in temporal.toml. Default: `default`. */
  profile?: string;
}

/** Everything that a client or a worker needs to reach Temporal. */
export interface ConnectionSettings {
  address: string;
  namespace: string;
  tls?: TLSConfig | boolean | null;
  apiKey?: string;
  metadata?: Record<string, string>;
}

/** `isConfigured` is false when nothing but the defaults went into the settings. */
export function resolveConnection(options: ConnectOptions = {}): ConnectionSettings & { isConfigured: boolean } {
  try {
    // Compose files and CI jobs write an unset value as an empty one, and an empty API key would turn TLS on.
    const set = Object.entries(process.env).flatMap(([name, value]) => (value ? [[name, value] as const] : []));
    const profile = loadClientConfigProfile({ profile: options.profile, overrideEnvVars: Object.fromEntries(set) });
    const config = toClientOptions(profile);
    const { tls, apiKey } = config.connectionOptions;
    const metadata = profile.grpcMeta;
    const address = options.address || config.connectionOptions.address;
    const namespace = options.namespace || config.namespace || 'default';
    const isConfigured = Boolean(address || tls || apiKey || namespace !== 'default');
    return { address: address || `localhost:${DEFAULT_PORT}`, namespace, tls, apiKey, metadata, isConfigured };
  } catch (cause) {
    // A TOML error goes on to quote the file, which may hold an API key.
    const [reason] = messageOf(cause).split('\n');
    throw new TemporalSettingsError(`Cannot read the settings for Temporal: ${reason}`);
  }
}

/** Fails at once unless the server answers and has the namespace. */
export async function openClient({ address, namespace, tls, apiKey, metadata }: ConnectionSettings): Promise<Client> {
  const options = { address, tls, apiKey, metadata, channelArgs: { 'grpc.max_reconnect_backoff_ms': 1000 } };
  let probe: Connection | undefined;
  try {
    // Without the SDK's interceptor, which would retry a refused connection for a long time.
    probe = Connection.lazy({ ...options, interceptors: [] });
    const { workflowService } = probe;
    await probe.withDeadline(Date.now() + CONNECT_TIMEOUT_MS, () => workflowService.describeNamespace({ namespace }));
  } catch (cause) {
    if (!isGrpcServiceError(cause))
      throw new TemporalSettingsError(`Cannot use Temporal at ${address}: ${messageOf(cause)}`);
    if (cause.code === status.NOT_FOUND) {
      throw new TemporalSettingsError(`Temporal at ${address} has no namespace ${namespace}.`);
    }
    throw new TemporalUnreachableError(address, gistOf(cause.code, cause.details), { cause });
  } finally {
    await probe?.close();
  }
  return new Client({ connection: Connection.lazy(options), namespace });
}

/** Whether a failed call may well succeed later, as when Temporal restarts. */
export function isOutage(error: unknown): boolean {
  if (!isGrpcServiceError(error)) return error instanceof Error && isOutage(error.cause);
  return ![status.PERMISSION_DENIED, status.UNAUTHENTICATED, status.INVALID_ARGUMENT].includes(error.code);
}

function gistOf(code: status, details: string): string {
  if (code === status.DEADLINE_EXCEEDED) return 'it does not answer';
  if (details.includes('ECONNREFUSED')) return 'nothing listens there';
  if (/name resolution/i.test(details)) return 'its name does not resolve';
  return details.replace(/\s*Resolution note:.*/s, '').replace(/[.\s]+$/, '');
}
