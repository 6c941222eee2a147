import { check } from '../domain/request/problems.js';
import { durationOrZero, show } from '../domain/request/values.js';
import type { Translation } from './translation.js';
import { substitute } from './variables.js';

export const KSAIL_GROUP = 'ksail.io';

const IGNORED = 'KSailFieldIgnored';
const TALOS = 'spec.cluster.talos';
const CONTEXT = 'spec.cluster.connection.context';
const PINS = { talos: `${TALOS}.version`, kubernetes: 'spec.cluster.kubernetesVersion' };

/** What KSail waits for between nodes when it has a `storageHealthTimeout`. A cluster need have none of these. */
const STORAGE_CHECKS = [
  {
    description: 'No PersistentVolume has failed',
    apiVersion: 'v1',
    kind: 'PersistentVolume',
    expr: 'status.?phase.orValue("") != "Failed"',
  },
  {
    description: 'No PersistentVolumeClaim is lost',
    apiVersion: 'v1',
    kind: 'PersistentVolumeClaim',
    expr: 'status.?phase.orValue("") != "Lost"',
  },
  {
    description: 'No volume fails to attach or detach',
    apiVersion: 'storage.k8s.io/v1',
    kind: 'VolumeAttachment',
    expr: '!has(status.detachError) && (!has(status.attachError) || status.?attached.orValue(false))',
  },
  {
    description: 'No Longhorn volume is degraded or faulted',
    apiVersion: 'longhorn.io/v1beta2',
    kind: 'Volume',
    expr: '!status.?robustness.orValue("").matches("(?i)^(degraded|faulted)$")',
  },
];

/** Takes the cluster's name, the version pins, the schematic and the timeouts. The rest says how to create a cluster. */
export function translateKsail(file: Translation): void {
  const distribution = file.get('spec.cluster.distribution') ?? 'Talos';
  if (!isNamed(distribution, 'talos')) {
    return file.refuse('spec.cluster.distribution', `Belay upgrades Talos clusters, not ${show(distribution)}.`);
  }
  if (isNamed(file.get('spec.cluster.provider'), 'omni')) {
    return file.refuse('spec.cluster.provider', 'Omni upgrades the clusters that it manages itself.');
  }

  takeCluster(file);
  for (const [product, pin] of Object.entries(PINS)) {
    if (file.get(pin) !== undefined) file.move(pin, `${product}.version`);
    else file.warn('KSailVersionUnpinned', pin, 'Not set. KSail would follow the newest release; Belay needs a pin.');
  }
  takeSchematic(file);
  takeTimeout(file, `${TALOS}.drainTimeout`, 'drain.timeout', (timeout) => timeout);
  takeTimeout(file, `${TALOS}.storageHealthTimeout`, 'healthChecks', (timeout) =>
    STORAGE_CHECKS.map((each) => ({ ...each, timeout, optional: true })),
  );
}

/** KSail names the talosconfig's context after the cluster, and the kubeconfig's `admin@` that. */
function takeCluster(file: Translation): void {
  const context = substitute(file.get(CONTEXT), process.env);
  const name = typeof context === 'string' ? context.trim().replace(/^admin@/, '') : context;
  // A context of any other form, such as that of an OIDC login, is a last resort.
  const isTelling = /^\s*admin@|\$/.test(String(context));
  if (isTelling || file.get('metadata.name') === undefined) file.move(CONTEXT, 'cluster', name);
  else file.move('metadata.name', 'cluster');

  if ((file.get(`${TALOS}.config`) ?? '~/.talos/config') !== '~/.talos/config') {
    file.warn(IGNORED, `${TALOS}.config`, 'Ignored. Belay takes its talosconfig from --talosconfig or TALOSCONFIG.');
  }
}

function takeSchematic(file: Translation): void {
  const schematic = `${TALOS}.schematicId`;
  if (file.get(PINS.talos) !== undefined) file.move(schematic, 'talos.schematic');
  else if (file.get(schematic) !== undefined) file.warn(IGNORED, schematic, `Ignored without ${PINS.talos}.`);

  if (file.get(`${TALOS}.iso`) !== undefined) {
    file.warn(IGNORED, `${TALOS}.iso`, `An ISO only boots new machines, and upgrades nothing. ${PINS.talos} does.`);
  }
  if (file.get(`${TALOS}.extensions`) !== undefined && file.get(schematic) === undefined) {
    file.warn(IGNORED, `${TALOS}.extensions`, 'Ignored. Each node keeps its extensions, unless schematicId is set.');
  }
}

/** To KSail, a timeout of zero is one that is not set. */
function takeTimeout(file: Translation, from: string, to: string, valueFor: (timeout: unknown) => unknown): void {
  const timeout = file.get(from) ?? 0;
  const { data: ms, problems } = check(durationOrZero, timeout);
  for (const { message } of problems) file.refuse(from, message, to);
  if (ms) file.move(from, to, valueFor(timeout));
}

function isNamed(value: unknown, name: string): boolean {
  return typeof value === 'string' && value.trim().toLowerCase() === name;
}
