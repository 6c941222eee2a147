import { z } from 'zod';
import type { Finding } from '../api/finding.js';
import {
  describeCommand,
  INVENTORY,
  inventoryKey,
  type KubeObject,
  nameOf,
  type ObjectId,
  parseInventoryKey,
} from '../domain/manifests/diff.js';
import { isEverDeleted } from '../domain/manifests/rejection.js';
import type { Kubernetes } from './client.js';
import { unlessAbsent } from './errors.js';
import { readObject } from './manifests.js';

const CONFIG_MAPS = '/api/v1/namespaces/kube-system/configmaps';

const inventorySchema = z.object({
  metadata: z.object({ resourceVersion: z.string() }),
  data: z.record(z.string(), z.string()).default({}),
});
const groupSchema = z.object({ versions: z.array(z.object({ groupVersion: z.string() })) });

/** An entry of the inventory that no manifest accounts for. */
export interface Leftover {
  key: string;
  /** Absent when the entry stands for nothing that could be deleted. */
  object?: { id: ObjectId; path: string; live: KubeObject };
}

/** Adds and drops keys. It fails with a 409 if Talos has written the inventory meanwhile. */
export async function updateInventory(
  kubernetes: Kubernetes,
  { add, drop }: { add: ObjectId[]; drop: string[] },
  beforeWrite: () => Promise<void>,
): Promise<void> {
  const inventory = await readInventory(kubernetes);
  const missing = add.map(inventoryKey).filter((key) => inventory?.data[key] === undefined);
  if (missing.length + drop.length === 0) return;

  await beforeWrite();
  const added = Object.fromEntries(missing.map((key) => [key, '']));
  if (inventory) {
    const data = { ...added, ...Object.fromEntries(drop.map((key) => [key, null])) };
    await kubernetes.json('PATCH', `${CONFIG_MAPS}/${INVENTORY}`, { body: { metadata: inventory.metadata, data } });
  } else {
    await kubernetes.json('POST', CONFIG_MAPS, { body: { metadata: { name: INVENTORY }, data: added } });
  }
}

export async function listInventory(kubernetes: Kubernetes): Promise<string[]> {
  return Object.keys((await readInventory(kubernetes))?.data ?? {});
}

export async function findLeftovers(kubernetes: Kubernetes, keys: string[], desired: ObjectId[]): Promise<Leftover[]> {
  const wanted = new Set(desired.map(inventoryKey));
  const leftovers: Leftover[] = [];
  for (const key of keys) {
    const listed = wanted.has(key) ? undefined : parseInventoryKey(key);
    if (!listed) continue;
    const object = await findObject(kubernetes, listed);
    // Talos 1.13 lists some cluster-scoped objects with a namespace, so a wanted object can have a second key.
    leftovers.push(object && !wanted.has(inventoryKey(object.id)) ? { key, object } : { key });
  }
  return leftovers;
}

/** Why a leftover stays, if it does. */
export function objectionToPruning(id: ObjectId, prune: boolean): Finding | undefined {
  const stays = (cause: string): Finding => ({
    reason: 'NotPruned',
    message: `${nameOf(id)} is no longer among Talos' manifests. It stays, since ${cause}.`,
    commands: [describeCommand(id)],
  });
  if (!prune) return stays('kubernetes.manifests.prune is off');
  return isEverDeleted(id) ? undefined : stays(`Belay never deletes a ${id.kind}`);
}

async function readInventory(kubernetes: Kubernetes) {
  return inventorySchema.optional().parse(await unlessAbsent(kubernetes.json('GET', `${CONFIG_MAPS}/${INVENTORY}`)));
}

async function findObject(kubernetes: Kubernetes, listed: ObjectId): Promise<Leftover['object']> {
  for (const apiVersion of await versionsOf(kubernetes, listed.group)) {
    const resource = await kubernetes.locate(apiVersion, listed.kind);
    if (!resource) continue;
    const id = { ...listed, namespace: resource.namespaced ? listed.namespace || 'default' : '' };
    const path = resource.path(id.namespace, id.name);
    const live = await readObject(kubernetes, path);
    return live && { id, path, live };
  }
  return undefined;
}

async function versionsOf(kubernetes: Kubernetes, group: string): Promise<string[]> {
  if (group === '') return ['v1'];
  const served = await unlessAbsent(kubernetes.json('GET', `/apis/${encodeURIComponent(group)}`));
  return served === undefined ? [] : groupSchema.parse(served).versions.map(({ groupVersion }) => groupVersion);
}
