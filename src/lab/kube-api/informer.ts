import { z } from 'zod';
import { Changes, sleep } from '../changes.js';
import type { KubeClient } from './client.js';
import type { Metadata } from './objects.js';

const RETRY_MS = 50;

const listSchema = z.object({ metadata: z.object({ resourceVersion: z.string() }), items: z.array(z.unknown()) });
const eventSchema = z.object({ type: z.string(), object: z.unknown() });

type Listener<T> = (now: T | undefined, before: T | undefined) => void;

/** One watch of one kind for the whole lab, with the objects kept in groups: pods by node, say. */
export class Informer<T extends { metadata: Metadata }> {
  readonly changes = new Changes();
  readonly #objects = new Map<string, T>();
  readonly #groups = new Map<string, Map<string, T>>();
  readonly #listeners: Listener<T>[] = [];
  #resourceVersion: string | undefined;

  constructor(
    private readonly kube: KubeClient,
    private readonly path: string,
    private readonly schema: z.ZodType<T>,
    private readonly groupOf: (object: T) => string,
  ) {}

  all(): T[] {
    return [...this.#objects.values()];
  }

  group(name: string): T[] {
    return [...(this.#groups.get(name)?.values() ?? [])];
  }

  byUid(uid: string): T | undefined {
    return this.#objects.get(uid);
  }

  onChange(listener: Listener<T>): void {
    this.#listeners.push(listener);
  }

  async run(signal: AbortSignal): Promise<never> {
    for (;;) {
      try {
        this.#resourceVersion ??= await this.#list(signal);
        const path = `${this.path}?watch=true&resourceVersion=${this.#resourceVersion}`;
        await this.kube.watch(path, (event) => this.#take(eventSchema.parse(event)), signal);
      } catch {
        // API servers come and go with their nodes; the watch resumes on another.
        await sleep(RETRY_MS, signal);
      }
    }
  }

  async #list(signal: AbortSignal): Promise<string> {
    const list = listSchema.parse((await this.kube.send('get', this.path, { signal })).body);
    const listed = new Map(list.items.map((item) => this.schema.parse(item)).map((item) => [item.metadata.uid, item]));
    for (const uid of new Set([...this.#objects.keys(), ...listed.keys()])) this.#store(uid, listed.get(uid));
    return list.metadata.resourceVersion;
  }

  #take({ type, object }: z.infer<typeof eventSchema>): void {
    const parsed = this.schema.safeParse(object).data;
    // Anything else is an error, as when the version to resume from is too old: list again.
    this.#resourceVersion = parsed?.metadata.resourceVersion;
    if (parsed) this.#store(parsed.metadata.uid, type === 'DELETED' ? undefined : parsed);
  }

  #store(uid: string, now: T | undefined): void {
    const before = this.#objects.get(uid);
    if (before) this.#groups.get(this.groupOf(before))?.delete(uid);
    if (now) {
      const name = this.groupOf(now);
      this.#groups.set(name, (this.#groups.get(name) ?? new Map<string, T>()).set(uid, now));
      this.#objects.set(uid, now);
    } else this.#objects.delete(uid);
    for (const listener of this.#listeners) listener(now, before);
    this.changes.notify();
  }
}
