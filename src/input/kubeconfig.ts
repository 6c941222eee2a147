import { dirname, resolve } from 'node:path';
import { z } from 'zod';
import { Trouble } from '../api/finding.js';
import { kubectl } from '../domain/commands.js';
import { keyName } from '../domain/request/problems.js';
import { nullsAsUndefined } from '../domain/request/request.js';
import { FileFault, readText } from './text-file.js';
import { parseDocuments } from './yaml-documents.js';

/** With its paths made absolute. */
export type Kubeconfig = z.output<ReturnType<typeof schemaFor>>;

const text = z.string().optional();
const name = z.union([z.string(), z.number().transform(String)]).default('');

function schemaFor(directory: string) {
  const path = text.transform((relative) => relative && resolve(directory, relative));
  const cluster = z.object({
    server: z.string().trim().default(''),
    'certificate-authority': path,
    'certificate-authority-data': text,
    'insecure-skip-tls-verify': z.boolean().default(false),
    'tls-server-name': text,
    'proxy-url': text,
  });
  const exec = z.object({
    apiVersion: text,
    // A bare name is looked up on PATH.
    command: z.string().transform((command) => (command.includes('/') ? resolve(directory, command) : command)),
    args: z.array(z.string()).default([]),
    env: z.array(z.object({ name: z.string(), value: z.string().default('') })).default([]),
  });
  const user = z.object({
    'client-certificate': path,
    'client-certificate-data': text,
    'client-key': path,
    'client-key-data': text,
    token: text,
    tokenFile: path,
    username: text,
    password: text,
    as: text,
    'as-uid': text,
    'as-groups': z.array(z.string()).optional(),
    'as-user-extra': z.record(z.string(), z.array(z.string())).default({}),
    exec: exec.optional(),
    'auth-provider': z.unknown().optional(),
  });
  return z.object({
    'current-context': name,
    contexts: z.array(z.object({ name, context: z.object({ cluster: name, user: name }).prefault({}) })).default([]),
    clusters: z.array(z.object({ name, cluster: cluster.prefault({}) })).default([]),
    users: z.array(z.object({ name, user: user.prefault({}) })).default([]),
  });
}

/** Reads the file at `path`, unless its text is given. */
export async function readKubeconfig(path: string, content?: string): Promise<Kubeconfig> {
  try {
    const [document] = parseDocuments(path, content ?? (await readText(path)), { secret: true });
    if (!document) throw new FileFault(`${path}: The file is empty.`);
    // Zod's own messages name types, never values.
    const { data, error } = schemaFor(dirname(path)).safeParse(nullsAsUndefined(document.value));
    if (data) return data;
    const { path: key = [], message = '' } = error.issues[0] ?? {};
    if (key.length > 1) throw new FileFault(`${document.locate(key)}: ${keyName(key)}: ${message}.`);
    throw new FileFault(`${path}: It has no list of contexts. Is it a talosconfig?`);
  } catch (error) {
    if (error instanceof RangeError) throw badKubeconfig(`${path}: It nests without end.`);
    throw error instanceof FileFault ? badKubeconfig(error.message) : error;
  }
}

export function badKubeconfig(cause: string): Trouble {
  return new Trouble('needs-person', {
    reason: 'BadKubeconfig',
    message: `Cannot use the kubeconfig. ${cause}`,
    commands: [kubectl('See the kubeconfig', 'config', 'view')],
  });
}
