import { hostname, userInfo } from 'node:os';
import { credentials, status } from '@grpc/grpc-js';
import { Client, Connection, type ConnectionOptions, isGrpcServiceError, type TLSConfig } from '@temporalio/client';
import { messageOf } from '../api/finding.js';
import { quote } from '../domain/request/spelling.js';
import { hostPort, parseAddress, TEMPORAL_PORT, withoutLogin } from '../network/address.js';
import { grpcProxyFor, grpcRoute } from '../network/grpc.js';
import { through } from '../network/proxy.js';
import { TemporalSettingsError, TemporalUnreachableError } from './errors.js';
import { loadProfile } from './profile.js';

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
  /** Take any certificate from the server, as the `temporal` CLI does when told to disable host verification. */
  isUnverified?: boolean;
  apiKey?: string;
  metadata?: Record<string, string>;
}

/** `isConfigured` is false when nothing but the defaults went into the settings. */
export function resolveConnection(options: ConnectOptions = {}): ConnectionSettings & { isConfigured: boolean } {
  const profile = loadProfile(options.profile);
  const address = options.address?.trim() || profile.address;
  const namespace = options.namespace || profile.namespace || 'default';
  const isConfigured = Boolean(address || profile.tls || profile.apiKey || namespace !== 'default');
  return { ...profile, address: normalize(address || 'localhost'), namespace, isConfigured };
}

function normalize(address: string): string {
  const parsed = /[/@]/.test(address) ? undefined : parseAddress(address, TEMPORAL_PORT);
  if (parsed) return hostPort(parsed.host, parsed.port);
  const form = 'HOST:PORT, with no scheme, no login and a port from 1 to 65535';
  throw new TemporalSettingsError(`Temporal's address ${quote(withoutLogin(address))} is not ${form}.`);
}

/** The options of a `Connection`, which by itself knows neither Go's proxy variables nor unverified TLS. */
export function clientOptions(settings: Omit<ConnectionSettings, 'namespace'>): ConnectionOptions {
  const { address, tls, isUnverified, apiKey, metadata } = settings;
  const { dial, options } = grpcRoute(address, grpcProxyFor(address));
  const common = { address: dial, channelArgs: { ...options, 'grpc.max_reconnect_backoff_ms': 1000 } };
  // The SDK adds to the metadata that it is given.
  if (!isUnverified) return { ...common, tls, apiKey, metadata: { ...metadata } };

  const { serverNameOverride: name, clientCertPair: pair } = typeof tls === 'object' && tls ? tls : {};
  const [key, crt] = pair ? [Buffer.from(pair.key), Buffer.from(pair.crt)] : [];
  const named = name && { 'grpc.ssl_target_name_override': name, 'grpc.default_authority': name };
  return {
    address: dial,
    channelArgs: { ...common.channelArgs, ...named },
    credentials: credentials.createSsl(null, key, crt, { rejectUnauthorized: false }),
    metadata: { ...metadata, ...(apiKey && { authorization: `Bearer ${apiKey}` }) },
  };
}

/** Fails at once unless the server answers and has the namespace. */
export async function openClient(settings: ConnectionSettings): Promise<Client> {
  const { address, namespace } = settings;
  const options = clientOptions(settings);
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
    const gist = gistOf(cause.code, withoutCredentials(cause.details, settings));
    throw new TemporalUnreachableError(address, gist + through(grpcProxyFor(address)));
  } finally {
    await probe?.close();
  }
  return new Client({ connection: Connection.lazy(options), namespace, identity: whoAmI() });
}

/** For a run's history. The SDK's own identity is a process ID. */
export function whoAmI(): string {
  try {
    return `${userInfo().username}@${hostname()}`;
  } catch {
    // A container's user often has no name.
    return `${process.getuid?.()}@${hostname()}`;
  }
}

/** Whether a failed call may well succeed later, as when Temporal restarts. */
export function isOutage(error: unknown): boolean {
  if (!isGrpcServiceError(error)) return error instanceof Error && isOutage(error.cause);
  return ![status.PERMISSION_DENIED, status.UNAUTHENTICATED, status.INVALID_ARGUMENT].includes(error.code);
}

/** A gateway may repeat the header that it refuses. */
function withoutCredentials(details: string, { apiKey, metadata = {} }: ConnectionSettings): string {
  const sent = [apiKey ?? '', ...Object.values(metadata).map((value) => value.replace(/^\w+ /, ''))];
  return sent.filter(Boolean).reduce((text, secret) => text.replaceAll(secret, '…'), details);
}

function gistOf(code: status, details: string): string {
  if (code === status.DEADLINE_EXCEEDED) return 'it does not answer';
  if (details.includes('ECONNREFUSED')) return 'nothing listens there';
  if (/name resolution/i.test(details)) return 'its name does not resolve';
  return details.replace(/\s*Resolution note:.*/s, '').replace(/[.\s]+$/, '');
}
