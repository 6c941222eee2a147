import { createHash, createPrivateKey, X509Certificate } from 'node:crypto';
import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { isAbsolute, join } from 'node:path';
import { z } from 'zod';
import { type Command, command } from '../api/command.js';
import { Trouble } from '../api/finding.js';
import type { Reason } from '../api/reasons.js';
import { keyName } from '../domain/request/problems.js';
import { nullsAsUndefined } from '../domain/request/request.js';
import { quote, suggest } from '../domain/request/spelling.js';
import { parseAddress, withoutLogin } from '../network/address.js';
import { FileFault, readText } from './text-file.js';
import { parseDocuments } from './yaml-documents.js';

export interface Talosconfig {
  path: string;
  current: string | undefined;
  contexts: string[];
}

export interface TalosContext {
  name: string;
  endpoints: string[];
  proxyUrl?: string;
  /** See `loadIdentity`. */
  identity: string | undefined;
  /** PEM, as are `crt` and `key`. Without it, the system's roots are trusted. */
  ca?: Buffer;
  crt: Buffer;
  key: Buffer;
  roles: string[];
  expiresAt: Date;
}

const APID_PORT = 50_000;
const IN_CLUSTER_PATH = '/var/run/secrets/talos.dev/config';

const contextSchema = z.object({
  endpoints: z.array(z.string().trim()).default([]),
  target: z.string().trim().default(''),
  'proxy-url': z.string().trim().optional(),
  ca: z.string().optional(),
  crt: z.string().optional(),
  key: z.string().optional(),
  auth: z.object({ siderov1: z.unknown().optional() }).optional(),
});

const fileSchema = z.object({
  context: z.union([z.string().trim(), z.number().transform(String)]).optional(),
  contexts: z.record(z.string(), contextSchema.prefault({})),
});

type Context = z.output<typeof contextSchema>;

// A worker reads its file every second or two. Parsing it each time would be much of what it does at rest.
let lastRead: { text: string; file: z.output<typeof fileSchema> } | undefined;
const decoded = new WeakMap<Context, ReturnType<typeof credentialsOf>>();

export async function loadTalosconfig(path?: string): Promise<Talosconfig> {
  const found = locate(path);
  const { context, contexts } = await read(found);
  return { path: found, current: context || undefined, contexts: Object.keys(contexts) };
}

/** Reads the file anew on every call: in a cluster, Talos replaces it every few hours. */
export async function loadContext(path: string | undefined, name: string): Promise<TalosContext> {
  const found = locate(path);
  const contexts = new Map(Object.entries((await read(found)).contexts));
  const context = contexts.get(name);
  const talosctl = ['talosctl', '--talosconfig', found];
  if (!context) {
    const hint = contexts.size > 0 ? suggest(name, [...contexts.keys()]) : 'It has none at all.';
    throw trouble(
      'UnknownCluster',
      `${found} has no context named ${quote(name)}. ${hint}`,
      command('See the contexts', ...talosctl, 'config', 'contexts'),
    );
  }

  const subject = `Context ${quote(name)} in ${found}`;
  if (context.auth?.siderov1 !== undefined) {
    const message = `${subject} signs its requests for Omni, which does its own upgrades. Belay needs a certificate.`;
    throw trouble('OmniContext', message);
  }
  const endpoints = [...new Set([...context.endpoints, context.target])].filter((endpoint) => endpoint !== '');
  if (endpoints.length === 0) {
    const add = command('Add one', ...talosctl, '--context', name, 'config', 'endpoint', 'CONTROL_PLANE_ADDRESS');
    throw trouble('NoEndpoints', `${subject} has no endpoints.`, add);
  }

  const known = decoded.get(context) ?? credentialsOf(subject, context);
  decoded.set(context, known);
  const { certificate, ...credentials } = known;
  const expiresAt = new Date(certificate.validTo);
  const roles: string[] = certificate.subject?.match(/(?<=(^|\n| \+ )O=)\S+/g) ?? [];
  const renew = command('Make a new one', 'talosctl', 'config', 'new', 'talosconfig', '--roles', 'os:admin');
  if (expiresAt.getTime() <= Date.now()) {
    throw trouble(
      'CredentialsExpired',
      `${subject} has a certificate that expired at ${expiresAt.toISOString()}.`,
      renew,
    );
  }
  if (!roles.includes('os:admin')) {
    const held = roles.length > 0 ? `only ${roles.join(' and ')}` : 'no role';
    throw trouble('InsufficientRole', `${subject} has ${held}, and upgrades need os:admin.`, renew);
  }
  const proxyUrl = context['proxy-url'];
  return { name, endpoints, proxyUrl, ...credentials, roles, expiresAt };
}

/** Reads any form that talosctl takes: a host, an IP address or a URL, with a port or without. */
export function parseEndpoint(text: string): { host: string; port: number } {
  const address = parseAddress(text.replace(/^\w+:\/\//, ''), text.startsWith('https://') ? 443 : APID_PORT);
  if (address) return address;
  throw unreadable(`Its endpoint ${quote(withoutLogin(text))} is not HOST or HOST:PORT, with a port from 1 to 65535.`);
}

/**
 * Which cluster a context means: a digest of its certificate authority, which any talosconfig of that cluster has,
 * whatever its role or its age. Nothing, if there is no such context or it names no authority.
 */
export async function loadIdentity(path: string | undefined, name: string): Promise<string | undefined> {
  const context = new Map(Object.entries((await read(locate(path))).contexts)).get(name);
  return context && identityOf(context);
}

function identityOf({ ca }: Context): string | undefined {
  try {
    const { publicKey } = new X509Certificate(Buffer.from(ca ?? '', 'base64'));
    return createHash('sha256')
      .update(publicKey.export({ type: 'spki', format: 'der' }))
      .digest('hex');
  } catch {
    return undefined;
  }
}

/** As talosctl looks, except that a `TALOSCONFIG` that names no file is an error: the next is another cluster's. */
function locate(path: string | undefined): string {
  const { TALOSCONFIG, TALOS_HOME = '' } = process.env;
  const named = path || TALOSCONFIG;
  if (named) return named;
  const usual = [join(isAbsolute(TALOS_HOME) ? TALOS_HOME : join(homedir(), '.talos'), 'config'), IN_CLUSTER_PATH];
  const found = usual.find((candidate) => existsSync(candidate));
  if (found) return found;
  throw unreadable(`There is none at ${usual.join(' or ')}. Name one with --talosconfig or TALOSCONFIG.`);
}

async function read(path: string): Promise<z.output<typeof fileSchema>> {
  try {
    const text = await readText(path);
    if (text === lastRead?.text) return lastRead.file;
    const [document] = parseDocuments(path, text, { secret: true });
    if (!document) throw new FileFault(`${path}: The file is empty.`);
    // Zod's own messages name types, never values.
    const { data, error } = fileSchema.safeParse(nullsAsUndefined(document.value));
    if (data) {
      lastRead = { text, file: data };
      return data;
    }
    const { path: key = [], message = '' } = error.issues[0] ?? {};
    if (key.length > 1) throw new FileFault(`${document.locate(key)}: ${keyName(key)}: ${message}.`);
    throw new FileFault(`${path}: It has no mapping of contexts. Is it a kubeconfig or a machine config?`);
  } catch (error) {
    if (error instanceof RangeError) throw unreadable(`${path}: It nests without end.`);
    throw error instanceof FileFault ? unreadable(error.message) : error;
  }
}

function credentialsOf(subject: string, context: Context) {
  function decode<T>(field: 'ca' | 'crt' | 'key', parse: (pem: Buffer) => T): [Buffer, T] {
    const encoded = context[field];
    if (!encoded) throw unreadable(`${subject} has no ${field}.`);
    if (encoded.startsWith('ENC[')) throw unreadable(`${subject} is encrypted with SOPS. Decrypt it first.`);
    // Talos labels its PKCS #8 keys in a way that OpenSSL does not know.
    const pem = Buffer.from(Buffer.from(encoded, 'base64').toString().replaceAll('ED25519 PRIVATE KEY', 'PRIVATE KEY'));
    try {
      return [pem, parse(pem)];
    } catch {
      throw unreadable(`${subject} has a ${field} that is not base64-encoded PEM.`);
    }
  }
  const [crt, certificate] = decode('crt', (pem) => new X509Certificate(pem));
  const [key, privateKey] = decode('key', createPrivateKey);
  if (!certificate.checkPrivateKey(privateKey)) throw unreadable(`${subject} has a key that does not match its crt.`);
  const ca = context.ca ? decode('ca', (pem) => new X509Certificate(pem))[0] : undefined;
  return { certificate, identity: identityOf(context), ca, crt, key };
}

function unreadable(cause: string): Trouble {
  return trouble('TalosconfigUnreadable', `Cannot read the talosconfig. ${cause}`);
}

function trouble(reason: Reason, message: string, fix?: Command): Trouble {
  return new Trouble('needs-person', { reason, message, ...(fix && { commands: [fix] }) });
}
