import { createInterface } from 'node:readline';
import { z } from 'zod';
import { runUndoneOn } from '../domain/node/last-upgrade.js';
import { type Kubernetes, withQuery } from './client.js';
import { type ClusterNode, listNodes, NODES_PATH, nodeSchema } from './nodes.js';

/** Each watch is this short, so that a connection that went silent is noticed, and the picture dropped, soon after. */
const WATCH_SECONDS = 10;
/** Longer than a node takes, so that a run lists the Nodes once. */
const IDLE_MS = 30 * 60_000;

const eventSchema = z.discriminatedUnion('type', [
  z.object({ type: z.enum(['ADDED', 'MODIFIED', 'DELETED']), object: nodeSchema }),
  z.object({ type: z.literal('BOOKMARK'), object: z.object({ metadata: z.object({ resourceVersion: z.string() }) }) }),
]);

/** All Nodes by name, and an index of the few that a run must look at before each batch. */
class Picture {
  readonly all = new Map<string, ClusterNode>();
  readonly amiss = new Map<string, ClusterNode>();

  set(node: ClusterNode): void {
    this.all.set(node.name, node);
    if (!node.ready || node.cordoned || runUndoneOn(node)) this.amiss.set(node.name, node);
    else this.amiss.delete(node.name);
  }

  delete(name: string): void {
    this.all.delete(name);
    this.amiss.delete(name);
  }
}

/**
 * A live picture of all Nodes, so that nothing has to list them before each node. It is a moment behind the API
 * server: decide on it what may wait for the next look, and read the Node itself before changing it.
 */
export class NodeWatch {
  #picture: Promise<Picture> | undefined;
  #lastUsed = 0;

  constructor(private readonly kubernetes: Kubernetes) {}

  async all(): Promise<ClusterNode[]> {
    return [...(await this.#current()).all.values()];
  }

  async get(name: string): Promise<ClusterNode | undefined> {
    return (await this.#current()).all.get(name);
  }

  /** Those that are not Ready, are cordoned, or have gone back from a Talos that was verified. */
  async amiss(): Promise<ClusterNode[]> {
    return [...(await this.#current()).amiss.values()];
  }

  #current(): Promise<Picture> {
    this.#lastUsed = Date.now();
    this.#picture ??= this.#start();
    return this.#picture;
  }

  async #start(): Promise<Picture> {
    const drop = () => {
      this.#picture = undefined;
    };
    try {
      const { nodes, resourceVersion } = await listNodes(this.kubernetes);
      const picture = new Picture();
      for (const node of nodes) picture.set(node);
      // However the watch ends, the next reader lists afresh and meets any error itself.
      this.#follow(picture, resourceVersion).then(drop, drop);
      return picture;
    } catch (error) {
      drop();
      throw error;
    }
  }

  async #follow(nodes: Picture, from: string): Promise<void> {
    let resourceVersion = from;
    while (Date.now() - this.#lastUsed < IDLE_MS) {
      const query = { watch: '1', allowWatchBookmarks: '1', timeoutSeconds: `${WATCH_SECONDS}`, resourceVersion };
      const timeoutMs = (WATCH_SECONDS + 5) * 1000;
      const input = await this.kubernetes.transport.stream({
        method: 'GET',
        path: withQuery(NODES_PATH, query),
        timeoutMs,
      });
      try {
        for await (const line of createInterface({ input })) {
          const event = eventSchema.parse(JSON.parse(line));
          if (event.type === 'BOOKMARK') {
            resourceVersion = event.object.metadata.resourceVersion;
            continue;
          }
          resourceVersion = event.object.resourceVersion;
          if (event.type === 'DELETED') nodes.delete(event.object.name);
          else nodes.set(event.object);
        }
      } finally {
        input.destroy();
      }
    }
  }
}
