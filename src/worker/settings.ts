import { resolve } from 'node:path';
import { z } from 'zod';
import type { ActivitySettings } from '../activities/index.js';
import { DEFAULT_TASK_QUEUE } from '../api/cluster-upgrade.js';
import { Trouble } from '../api/finding.js';
import { TEMPORAL_PORT } from '../network/address.js';
import { defaultStateDirectory, SNAPSHOTS_KEPT, snapshotsIn } from '../operations/state-directory.js';

const text = z.string().optional();
const flag = z.union([z.boolean(), z.stringbool()], 'expected true or false').optional();
const url = z.url({ protocol: /^https?$/, error: 'expected an http or https URL' }).optional();

function whole(min: number, max: number) {
  const error = `expected a whole number from ${min} to ${max}`;
  return z.coerce.number({ error }).int({ error, abort: true }).min(min, error).max(max, error);
}

const headers = z.string().transform((json, context) => {
  try {
    return z.record(z.string(), z.string()).parse(JSON.parse(json));
  } catch {
    context.addIssue('expected a JSON object, such as {"X-Scope-OrgID": "ops"}');
    return z.NEVER;
  }
});

const NOT_AN_ADDRESS = 'expected HOST:PORT, such as 127.0.0.1:9464 or 0.0.0.0:9464';
const listenAddress = z
  .string()
  .regex(/^(\[[\da-f:]+\]|[\w.-]+):\d{1,5}$/i, NOT_AN_ADDRESS)
  .transform((address) => ({
    host: address.slice(0, address.lastIndexOf(':')).replace(/[[\]]/g, ''),
    port: Number(address.slice(address.lastIndexOf(':') + 1)),
  }))
  .refine(({ port }) => port <= 65_535, NOT_AN_ADDRESS);

const deployment = z
  .string()
  .regex(/^[a-z0-9][a-z0-9-]*\/[a-z0-9][a-z0-9.-]*$/, 'expected NAMESPACE/NAME, such as belay/belay')
  .transform((path) => ({ namespace: path.slice(0, path.indexOf('/')), name: path.slice(path.indexOf('/') + 1) }));

const schema = z.object({
  talosconfig: text,
  clusterName: text,
  kubeconfig: text,
  kubernetesServer: url,
  trustRequests: flag,
  watch: flag,
  deployment: deployment.optional(),
  hostNode: text,
  hookNamespace: text,
  alertmanagerUrl: url,
  alertmanagerHeaders: headers.optional(),
  notifyWebhook: url,
  notifySlack: url,
  notifyApprise: url,
  snapshotDir: text,
  snapshotKeep: whole(0, 10_000).default(SNAPSHOTS_KEPT),
  webUi: url,
  taskQueue: z.string().default(DEFAULT_TASK_QUEUE),
  logLevel: z.enum(['debug', 'info', 'warn', 'error'], 'expected debug, info, warn or error').default('info'),
  listen: listenAddress.optional(),
  embeddedPort: whole(1, 65_535).default(TEMPORAL_PORT),
  stateDir: z
    .string()
    .transform((path) => resolve(path))
    .default(defaultStateDirectory),
});

export type WorkerSettings = z.output<typeof schema>;
export type ListenAddress = z.output<typeof listenAddress>;

/** Checks the values of flags and variables, keyed in camel case. Errors never quote one: a URL may hold a token. */
export function parseSettings(values: object): WorkerSettings {
  // Compose files and charts write an unset value as an empty one.
  const given = Object.fromEntries(Object.entries(values).filter(([, value]) => value !== ''));
  const { data, error } = schema.safeParse(given);
  if (data) return data;
  const problems = error.issues.map(({ path, message }) => {
    const words = String(path[0]).split(/(?=[A-Z])/);
    return `--${words.join('-').toLowerCase()} (BELAY_${words.join('_').toUpperCase()}): ${message}.`;
  });
  throw new Trouble('invalid', { reason: 'InvalidSetting', message: problems.join('\n') });
}

export function activitySettingsOf(settings: WorkerSettings): ActivitySettings {
  const { talosconfig, clusterName, kubeconfig, kubernetesServer, hostNode, hookNamespace, webUi } = settings;
  const { alertmanagerUrl, alertmanagerHeaders, snapshotDir, snapshotKeep, stateDir } = settings;
  return {
    talosconfig,
    clusterName,
    kubeconfig,
    kubernetesServer,
    trustRequests: settings.trustRequests,
    hostNode,
    hookNamespace,
    webUi,
    deployment: settings.deployment,
    alertmanager: alertmanagerUrl ? { url: alertmanagerUrl, headers: alertmanagerHeaders } : undefined,
    notifications: { webhook: settings.notifyWebhook, slack: settings.notifySlack, apprise: settings.notifyApprise },
    snapshots: { directory: resolve(snapshotDir ?? snapshotsIn(stateDir)), keep: snapshotKeep },
  };
}
