import { z } from 'zod';
import { Trouble } from '../../api/finding.js';
import type { NodeRef, Verdict } from '../../api/plan.js';
import { idOf, isNamed, objectSchema } from '../../domain/manifests/diff.js';
import {
  deprecatedCalls,
  mayStrandObjects,
  minorsAhead,
  outdatedManifests,
  type RemovedApi,
  removedApis,
  stillCalled,
  strandedObjects,
} from '../../domain/preflight/removed.js';
import type { Kubernetes } from '../../kubernetes/client.js';
import { unlessAbsent } from '../../kubernetes/errors.js';
import { Manifest } from '../../talos/resources.js';
import type { Subject } from '../observe.js';

const list = z.object({ items: z.array(z.unknown()) });

/** What still depends on an API that one of the hops removes: stored objects, bootstrap manifests and clients. */
export async function checkApis({ cluster, reading, plan, request }: Subject): Promise<Verdict> {
  const { nodes } = reading.observation;
  const minors = minorsAhead(nodes, plan);
  const controlPlanes = nodes.filter(({ role, machine }) => role === 'controlplane' && machine);
  const [source] = controlPlanes;
  if (minors.length === 0) return {};
  if (!source) throw new Trouble('transient', { reason: 'Unreachable', message: 'No control plane answers.' });

  const removed = removedApis(minors);
  const listed = removed.filter(mayStrandObjects);
  const [called, counts, manifests] = await Promise.all([
    readDeprecatedCalls(cluster.kubernetes, controlPlanes, Math.max(...minors)),
    Promise.all(listed.map(async (api) => ((await holdsObjects(cluster.kubernetes, api)) ? [api] : []))),
    request.kubernetes?.manifests.sync ? cluster.machine(source).list(Manifest) : [],
  ]);
  const isExcluded = (manifest: unknown) => {
    const object = objectSchema.safeParse(manifest).data;
    return object !== undefined && isNamed(idOf(object), request.kubernetes?.manifests.exclude ?? []);
  };
  // Our own listing counts as a call, so for those APIs the metric says nothing.
  const byOthers = called.filter(({ api }) => !listed.some((own) => own.api === api));
  return {
    problems: [
      ...counts.flat().map(strandedObjects),
      ...outdatedManifests(
        manifests.flatMap(({ spec }) => spec).filter((object) => !isExcluded(object)),
        removed,
      ),
    ],
    warnings: byOthers.map(stillCalled),
  };
}

async function holdsObjects(kubernetes: Kubernetes, { api }: RemovedApi): Promise<boolean> {
  const page = await unlessAbsent(kubernetes.json('GET', `/apis/${api}`, { query: { limit: '1' } }));
  return page !== undefined && list.parse(page).items.length > 0;
}

/** Each API server counts for itself. Where they cannot be asked one by one, the cluster's address has to do. */
async function readDeprecatedCalls(kubernetes: Kubernetes, controlPlanes: NodeRef[], minor: number) {
  const read = async (at?: string) => {
    const { body } = await kubernetes.transport.fetch({
      method: 'GET',
      path: '/metrics',
      at,
      timeoutMs: at ? 2_000 : undefined,
    });
    return deprecatedCalls(body, minor);
  };
  const calls = await Promise.all(
    controlPlanes.map(({ address }) =>
      read(address).catch((error: unknown) => {
        if (error instanceof Trouble) return read();
        throw error;
      }),
    ),
  );
  return [...new Map(calls.flat().map((call) => [call.api, call])).values()];
}
