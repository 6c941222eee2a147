import { sleep } from './changes.js';
import type { Cluster } from './cluster.js';
import { isFinished, isReady, type Pod } from './kube-api/objects.js';
import type { Machine } from './machine/machine.js';

const LOOK_MS = 50;
/** How long a start may go without any progress. A busy host is slow, but never this still. */
const STALL_LIMIT_MS = 120_000;

/** Says why a machine can never become ready, where that is certain. */
function fatalProblem({ name, etcd, boot, apiServer, kubelet }: Machine): string | undefined {
  if (etcd?.state === 'stopped') return `etcd on ${name} exited: ${etcd.process?.lastWords()}`;
  for (const [component, { state, spec, restarts }] of boot?.components.running ?? []) {
    // API servers that start together race to set up the service IP allocator, and a loser exits once.
    if (state === 'crashed' && restarts > 0) return `${component} on ${name} exited: ${apiServer?.lastWords()}`;
    if (state === 'unpullable') return `${component} on ${name} has no version in its image ${spec.image}`;
  }
  const refusal = /^create \/api\/v1\/nodes: 422 .*?"message":"(.*?)","reason"/.exec(
    kubelet.reconciler.lastError ?? '',
  );
  return refusal ? `Kubernetes refuses the Node ${name}: ${refusal[1]}` : undefined;
}

function awaitedOn(machine: Machine): string | undefined {
  const { name, boot, manifests, cluster, nodeName, kubelet } = machine;
  if (!boot?.isSettled)
    return `${name}: ${kubelet.reconciler.lastError ?? boot?.unmet.map(({ reason }) => reason).join(', ')}`;
  if (manifests && !manifests.hasTriedAll) return `${name}: the bootstrap manifests`;
  const [node] = cluster.nodes.group(nodeName);
  if (!node || node.spec.taints.some(({ key }) => key === 'node.kubernetes.io/not-ready')) {
    return `${name}: the controller manager, to lift the not-ready taint`;
  }
  return undefined;
}

function awaitedPods(cluster: Cluster): string[] {
  const { machines, pods, controlPlanes, scenario } = cluster;
  const has = (id: string) =>
    controlPlanes.some(({ manifests }) => manifests?.current.some((manifest) => manifest.id === id));
  const isSettled = (pod: Pod) =>
    isReady(pod) || isFinished(pod) || pod.spec.containers.some(({ image }) => scenario.missingImages.includes(image));
  const apps = pods
    .all()
    .filter(isSettled)
    .map(({ metadata }) => metadata.labels['k8s-app']);
  const wanted = {
    'kube-apiserver': controlPlanes.length,
    'kube-proxy': has('10-kube-proxy') ? machines.size : 0,
    'kube-dns': has('11-core-dns') ? 2 : 0,
  };
  return Object.entries(wanted).flatMap(([app, count]) => {
    const missing = count - apps.filter((found) => found === app).length;
    return missing > 0 ? [`${missing} more ${app} pods`] : [];
  });
}

/** Waits until pods can be scheduled on the machines; at the lab's start, also until the system's own are running. */
export async function untilSettled(cluster: Cluster, machines: Machine[]): Promise<void> {
  let progress = { awaited: '', at: Date.now() };
  for (;;) {
    const problem = machines.map(fatalProblem).find(Boolean);
    if (problem) throw new Error(problem);
    const nodes = machines.flatMap((machine) => awaitedOn(machine) ?? []);
    const awaited = nodes.length > 0 || cluster.timeline.isOpen ? nodes : awaitedPods(cluster);
    if (awaited.length === 0) return;
    const summary = `${awaited[0]}${awaited.length > 1 ? `, and ${awaited.length - 1} more` : ''}`;
    if (summary !== progress.awaited) progress = { awaited: summary, at: Date.now() };
    if (Date.now() - progress.at > STALL_LIMIT_MS) {
      throw new Error(`the lab is stuck waiting for ${summary}; logs are in ${cluster.stateDir}`);
    }
    await sleep(LOOK_MS + machines.length, cluster.signal);
  }
}
