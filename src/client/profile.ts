import { createPrivateKey, X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import type { TLSConfig } from '@temporalio/client';
// The package's front door drops `disable_host_verification`, and a certificate that lacks its key.
import { tomlLoadClientConfig } from '@temporalio/envconfig/lib/envconfig-toml.js';
import { z } from 'zod';
import { messageOf } from '../api/finding.js';
import { causeOf } from '../network/failure.js';
import { TemporalSettingsError } from './errors.js';

export interface Profile {
  address?: string;
  namespace?: string;
  tls?: TLSConfig | boolean;
  isUnverified: boolean;
  apiKey?: string;
  metadata: Record<string, string>;
}

const text = z.string().trim().optional();
const flag = z.boolean().optional();

const tlsSchema = z.object({
  disabled: flag,
  disable_host_verification: flag,
  server_name: text,
  server_ca_cert_path: text,
  server_ca_cert_data: text,
  client_cert_path: text,
  client_cert_data: text,
  client_key_path: text,
  client_key_data: text,
});
type TlsKeys = z.output<typeof tlsSchema>;

const profileSchema = z.object({
  address: text,
  namespace: text,
  api_key: text,
  tls: tlsSchema.optional(),
  grpc_meta: z.record(z.string(), z.string().trim()).default({}),
});
const fileSchema = z.object({ profile: z.record(z.string(), profileSchema).default({}) });

const HEADER_PREFIX = 'TEMPORAL_GRPC_META_';

/**
 * A profile of temporal.toml with the `TEMPORAL_*` variables over it, as the `temporal` CLI reads them. No error quotes
 * a value, since a key may be in the wrong one.
 */
export function loadProfile(name = variable('PROFILE')): Profile {
  const file = readProfile(name);
  const apiKey = variable('API_KEY') ?? (file.api_key || undefined);
  const fromVariables = tlsVariables();
  const tls = file.tls || Object.keys(fromVariables).length > 0 ? { ...file.tls, ...fromVariables } : undefined;
  const metadata = headersOver(file.grpc_meta);
  requireFitForHeader('The API key', apiKey ?? '');
  for (const [header, value] of Object.entries(metadata)) requireFitForHeader(`The header ${header}`, value);
  return {
    address: variable('ADDRESS') ?? file.address,
    namespace: variable('NAMESPACE') ?? file.namespace,
    tls: tls ? !tls.disabled && tlsConfigOf(tls) : apiKey !== undefined || undefined,
    isUnverified: Boolean(tls?.disable_host_verification && !tls.disabled),
    apiKey,
    metadata,
  };
}

/** Compose files and CI jobs write an unset value as an empty one, and a Secret made with `echo` ends in a newline. */
function variable(name: string): string | undefined {
  return process.env[`TEMPORAL_${name}`]?.trim() || undefined;
}

function truthOf(name: string): boolean | undefined {
  const { success, data } = z
    .stringbool({ truthy: ['true', '1'], falsy: ['false', '0'] })
    .optional()
    .safeParse(variable(name));
  if (!success) throw unreadable(`TEMPORAL_${name} must be true or false.`);
  return data;
}

function readProfile(name: string | undefined): z.output<typeof profileSchema> {
  const { data, error } = fileSchema.safeParse(readToml());
  if (!data) throw unreadable(`temporal.toml: ${error.issues[0]?.path.join('.')}: ${error.issues[0]?.message}.`);
  const profile = new Map(Object.entries(data.profile)).get(name || 'default');
  if (!profile && name) throw unreadable(`temporal.toml has no profile named ${name}.`);
  return profile ?? { grpc_meta: {} };
}

function readToml(): unknown {
  try {
    const set = Object.entries(process.env).flatMap(([name, value]) => (value ? [[name, value] as const] : []));
    return tomlLoadClientConfig({ overrideEnvVars: Object.fromEntries(set) });
  } catch (error) {
    // A TOML error goes on to quote the file, which may hold an API key.
    throw unreadable(messageOf(error).split('\n')[0] ?? '');
  }
}

/** The short names are the CLI's older ones, and outrank the long ones. */
function tlsVariables(): TlsKeys {
  const isOn = truthOf('TLS');
  const keys: TlsKeys = {
    disabled: isOn === undefined ? undefined : !isOn,
    disable_host_verification: truthOf('TLS_DISABLE_HOST_VERIFICATION'),
    server_name: variable('TLS_SERVER_NAME'),
    server_ca_cert_path: variable('TLS_CA') ?? variable('TLS_SERVER_CA_CERT_PATH'),
    server_ca_cert_data: variable('TLS_CA_DATA') ?? variable('TLS_SERVER_CA_CERT_DATA'),
    client_cert_path: variable('TLS_CERT') ?? variable('TLS_CLIENT_CERT_PATH'),
    client_cert_data: variable('TLS_CERT_DATA') ?? variable('TLS_CLIENT_CERT_DATA'),
    client_key_path: variable('TLS_KEY') ?? variable('TLS_CLIENT_KEY_PATH'),
    client_key_data: variable('TLS_KEY_DATA') ?? variable('TLS_CLIENT_KEY_DATA'),
  };
  return Object.fromEntries(Object.entries(keys).filter(([, value]) => value !== undefined));
}

function tlsConfigOf(tls: TlsKeys): TLSConfig {
  const asCertificate = (pem: Buffer) => new X509Certificate(pem);
  const ca = readPem("server's authority", tls.server_ca_cert_path, tls.server_ca_cert_data, asCertificate);
  const crt = readPem('client certificate', tls.client_cert_path, tls.client_cert_data, asCertificate);
  const key = readPem('client key', tls.client_key_path, tls.client_key_data, createPrivateKey);
  if (!crt !== !key) throw unreadable('A client certificate needs its key, and a key its certificate.');
  return {
    serverNameOverride: tls.server_name,
    serverRootCACertificate: ca,
    clientCertPair: crt && key && { crt, key },
  };
}

function readPem(what: string, path: string | undefined, data: string | undefined, parse: (pem: Buffer) => unknown) {
  if (path && data) throw unreadable(`The ${what} is given both as a path and as data.`);
  if (!path && !data) return undefined;
  let pem: Buffer | undefined;
  try {
    pem = path ? readFileSync(path) : Buffer.from(`${data}\n`);
    parse(pem);
    return pem;
  } catch (error) {
    throw unreadable(pem ? `The ${what} is not PEM.` : `The file of the ${what} cannot be read (${causeOf(error)}).`);
  }
}

/** An empty variable takes a profile's header away. */
function headersOver(fromFile: Record<string, string>): Record<string, string> {
  const fromVariables = Object.entries(process.env).flatMap(([name, value = '']) =>
    name.startsWith(HEADER_PREFIX) ? [[name.slice(HEADER_PREFIX.length), value.trim()] as const] : [],
  );
  const headers = new Map<string, string>();
  for (const [name, value] of [...Object.entries(fromFile), ...fromVariables]) {
    headers.set(name.toLowerCase().replaceAll('_', '-'), value);
  }
  return Object.fromEntries([...headers].filter(([, value]) => value));
}

/** gRPC's own refusal quotes the value. */
function requireFitForHeader(what: string, value: string): void {
  if (/[^ -~]/.test(value))
    throw unreadable(`${what} has a character that is not printable ASCII, such as a line break.`);
}

function unreadable(cause: string): TemporalSettingsError {
  return new TemporalSettingsError(`Cannot read the settings for Temporal: ${cause}`);
}
