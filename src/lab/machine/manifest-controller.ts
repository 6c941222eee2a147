import { z } from 'zod';
import { messageOf } from '../changes.js';
import { Reconciler } from '../kube-api/reconciler.js';
import type { Boot } from './boot.js';
import type { MachineConfig } from './config.js';
import { type Manifest, type ManifestObject, renderManifests } from './manifests.js';

const INVENTORY = 'talos-bootstrap-manifests-inventory';
const CONFIG_MAPS = '/api/v1/namespaces/kube-system/configmaps';
const RBAC = 'rbac.authorization.k8s.io';

const discoverySchema = z.object({
  resources: z.array(z.object({ name: z.string(), kind: z.string(), namespaced: z.boolean() })),
});
const inventorySchema = z.object({ data: z.record(z.string(), z.string()).default({}) });

/** Talos' own handling of the bootstrap manifests: at boot and when they change it creates, and never does more. */
export class ManifestController {
  readonly reconciler: Reconciler;
  hasTriedAll = false;
  #rendered: { from: MachineConfig; manifests: Manifest[] } | undefined;
  #applied = '';
  readonly #discovered = new Map<string, { name: string; namespaced: boolean }>();

  constructor(private readonly boot: Boot) {
    this.reconciler = new Reconciler(() => this.#applyAll(), boot.services.signal);
    boot.changes.subscribe(() => this.reconciler.poke(), boot.services.signal);
  }

  get current(): Manifest[] {
    const { config } = this.boot;
    if (this.#rendered?.from !== config) this.#rendered = { from: config, manifests: renderManifests(this.boot) };
    return this.#rendered.manifests;
  }

  async #applyAll(): Promise<void> {
    const manifests = this.current;
    if (!this.boot.components.isApiServerServing || JSON.stringify(manifests) === this.#applied) return;
    const inventory = this.boot.runs('1.13.0') ? await this.#readInventory() : undefined;
    const added: Record<string, string> = {};
    const failures: string[] = [];
    for (const object of manifests.flatMap(({ objects }) => objects)) {
      try {
        const { key, collection } = await this.#locate(object);
        // From 1.13 what is listed is left alone, even if the object is gone.
        if (inventory && key in inventory) continue;
        await this.#createIfMissing(object, collection, inventory !== undefined);
        added[key] = '';
      } catch (error) {
        failures.push(messageOf(error));
      }
    }
    if (inventory && Object.keys(added).length > 0) await this.#addToInventory(added);
    this.hasTriedAll = true;
    if (failures.length > 0) throw new Error(failures.join('; '));
    this.#applied = JSON.stringify(manifests);
  }

  async #createIfMissing(object: ManifestObject, collection: string, withInventory: boolean): Promise<void> {
    const path = `${collection}/${encodeURIComponent(object.metadata.name)}`;
    if ((await this.#send('get', path, undefined, [404])).code !== 404) return;
    if (withInventory) {
      const own = z.record(z.string(), z.string()).safeParse(object.metadata.annotations).data;
      const annotations = { ...own, 'config.k8s.io/owning-inventory': INVENTORY };
      const body = { ...object, metadata: { ...object.metadata, annotations } };
      await this.#send('apply', `${path}?fieldManager=talos&force=true`, body);
    } else await this.#send('create', `${collection}?fieldManager=talos`, object, [409]);
  }

  async #locate({ apiVersion, kind, metadata }: ManifestObject): Promise<{ key: string; collection: string }> {
    const group = apiVersion.includes('/') ? apiVersion.replace(/\/.*/, '') : '';
    const root = `/${group ? 'apis' : 'api'}/${apiVersion}`;
    if (!this.#discovered.has(`${root} ${kind}`)) {
      const { resources } = discoverySchema.parse((await this.#send('get', root)).body);
      for (const found of resources)
        if (!found.name.includes('/')) this.#discovered.set(`${root} ${found.kind}`, found);
    }
    const resource = this.#discovered.get(`${root} ${kind}`);
    if (!resource) throw new Error(`no matches for kind "${kind}" in version "${apiVersion}"`);
    const namespace = resource.namespaced ? (metadata.namespace ?? 'default') : '';
    const name = group === RBAC ? metadata.name.replaceAll(':', '__') : metadata.name;
    return {
      key: [namespace, name, group, kind].join('_'),
      collection: `${root}${namespace && `/namespaces/${namespace}`}/${resource.name}`,
    };
  }

  async #readInventory(): Promise<Record<string, string>> {
    const { body } = await this.#send('get', `${CONFIG_MAPS}/${INVENTORY}`, undefined, [404]);
    return inventorySchema.parse(body ?? {}).data;
  }

  async #addToInventory(data: Record<string, string>): Promise<void> {
    const body = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: INVENTORY }, data };
    const { code } = await this.#send('create', `${CONFIG_MAPS}?fieldManager=talos`, body, [409]);
    if (code === 409) await this.#send('patch', `${CONFIG_MAPS}/${INVENTORY}?fieldManager=talos`, { data });
  }

  #send(verb: 'get' | 'create' | 'patch' | 'apply', path: string, body?: object, allow: number[] = []) {
    return this.boot.machine.cluster.kube.send(verb, path, { body, allow, signal: this.boot.services.signal });
  }
}
