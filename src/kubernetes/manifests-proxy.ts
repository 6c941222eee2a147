import { imageOf, KUBE_PROXY } from '../domain/manifests/diff.js';
import { takeoverOf } from '../domain/manifests/takeover.js';
import type { Observation } from '../domain/observation.js';
import type { Kubernetes } from './client.js';
import { readObject } from './manifests.js';

/** What the planner must know of the kube-proxy DaemonSet, to tell whether a sync is still owed. */
export async function readProxy(kubernetes: Kubernetes): Promise<Pick<Observation, 'proxyImage' | 'proxyManager'>> {
  const { namespace, name } = KUBE_PROXY;
  const live = await readObject(kubernetes, `/apis/apps/v1/namespaces/${namespace}/daemonsets/${name}`);
  return live ? { proxyImage: imageOf(live, name), proxyManager: takeoverOf(live)?.by } : {};
}
