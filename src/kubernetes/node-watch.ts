import { createInterface } from 'node:readline';
import { z } from 'zod';
import { type Kubernetes, withQuery } from './client.js';
import { type ClusterNode, listNodes, NODES_PATH, nodeSchema } from './nodes.js';

/** Each watch is this short, so that a connection that went silent is noticed, and the picture dropped, soon after. */
const WATCH_SECONDS = 10;
const IDLE_MS = 60_000;

const eventSchema = z.discriminatedUnion('type', [
  z.object({ type: z.enum(['ADDED', 'MODIFIED', 'DELETED']), object: nodeSchema }),
  z.object({ type: z.literal('BOOKMARK'), object: z.object({ metadata: z.object({ resourceVersion: z.string() }) }) }),
]);

/**
 * A live picture of all Nodes, so that nothing has to list them before each node. It is a moment behind the API
 * server: decide on it what may wait for the next look, and read the Node itself before changing it.
 */
export class NodeWatch {
  #nodes: Promise<Map<string, ClusterNode>> | undefined;
  #lastUsed = 0;

  constructor(private readonly kubernetes: Kubernetes) {}

  async all(): Promise<ClusterNode[]> {
    this.#lastUsed = Date.now();
    this.#nodes ??= this.#start();
    return [...(await this.#nodes).values()];
  }

  async #start(): Promise<Map<string, ClusterNode>> {
    const drop = () => {
      this.#nodes = undefined;
    };
    try {
      const { nodes, resourceVersion } = await listNodes(this.kubernetes);
      const byName = new Map(nodes.map((node) => [node.name, node]));
      // However the watch ends, the next reader lists afresh and meets any error itself.
      this.#follow(byName, resourceVersion).then(drop, drop);
      return byName;
    } catch (error) {
      drop();
      throw error;
    }
  }

  async #follow(nodes: Map<string, ClusterNode>, from: string): Promise<void> {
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
          else nodes.set(event.object.name, event.object);
        }
      } finally {
        input.destroy();
      }
    }
  }
}
