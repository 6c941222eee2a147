import { inBackground, scope, sleep } from '../changes.js';
import type { Process } from '../host/processes.js';
import { API_PORT } from '../kube-api/balancer.js';
import { minorOf } from '../releases.js';
import type { Boot } from './boot.js';
import type { ComponentSettings } from './config.js';
import type { Container } from './container.js';
import type { Machine } from './machine.js';

const PROBE_MS = 25;

/** The extra arguments that reach the real program. Others could make it write files or call other hosts. */
const HONOURED_ARGS = ['feature-gates', 'enable-admission-plugins', 'runtime-config'];

interface Spec {
  version: string;
  extraArgs: ComponentSettings['extraArgs'];
}

async function spawn({ cluster, name, address, etcd }: Machine, { version, extraArgs }: Spec): Promise<Process> {
  const { secrets } = cluster;
  const minor = minorOf(version) <= 33 ? 33 : 34;
  const hosts = [address, cluster.balancer.address, '127.0.0.1', 'localhost', 'kubernetes', 'kubernetes.default'];
  const serving = await secrets.kubernetes.issue({ name: 'kube-apiserver', hosts });
  const accountKey = cluster.writeState(`${name}.accounts.key`, secrets.serviceAccountKey);
  // A stand-in for another minor would not know that minor's gates.
  const honoured = Object.entries(extraArgs).filter(
    ([flag]) => minor === minorOf(version) && HONOURED_ARGS.includes(flag),
  );
  return cluster.processes.start(`${name}.kube-apiserver`, cluster.programs[`kube-apiserver-1.${minor}`], {
    ...Object.fromEntries(honoured.map(([flag, value]) => [flag, String(value)])),
    'etcd-servers': etcd?.url ?? '',
    'bind-address': address,
    'advertise-address': address,
    'secure-port': API_PORT,
    'tls-cert-file': cluster.writeState(`${name}.crt`, serving.crt),
    'tls-private-key-file': cluster.writeState(`${name}.key`, serving.key),
    'client-ca-file': cluster.writeState(`${name}.ca.crt`, secrets.kubernetes.pair.crt),
    'service-account-key-file': accountKey,
    'service-account-signing-key-file': accountKey,
    'service-account-issuer': cluster.balancer.url,
    'service-cluster-ip-range': '10.96.0.0/12',
    'authorization-mode': 'RBAC',
    'allow-privileged': true,
    'disable-admission-plugins': 'ServiceAccount',
    'kubelet-preferred-address-types': 'InternalIP',
    // Endpoints refuse loopback addresses.
    'endpoint-reconciler-type': 'none',
    // The cache needs progress notifications, which older builds of etcd 3.4 lack.
    'watch-cache': false,
  });
}

async function admitWhenReady(boot: Boot, version: string, signal: AbortSignal): Promise<void> {
  const { machine } = boot;
  const startedAt = performance.now();
  while (!(await machine.cluster.kube.isReady(machine.address, signal))) await sleep(PROBE_MS, signal);
  signal.throwIfAborted();
  machine.record('apiserver-ready', version, Math.round(performance.now() - startedAt));
  machine.cluster.balancer.admit(machine.address);
  boot.components.isApiServerServing = true;
  boot.components.hasApiServerServed = true;
  boot.update();
}

/** Runs the machine's real API server until it exits, or `signal` ends it. */
export async function runApiServer(boot: Boot, spec: Spec, container: Container, signal: AbortSignal): Promise<void> {
  const { machine } = boot;
  await machine.apiServer?.exited;
  signal.throwIfAborted();
  const server = await spawn(machine, spec);
  machine.apiServer = server;
  container.attach(() => server.output());
  const alive = scope(signal);
  const stop = () => {
    boot.components.isApiServerServing = false;
    machine.cluster.balancer.eject(machine.address);
    void server.kill();
  };
  if (alive.signal.aborted) stop();
  else alive.signal.addEventListener('abort', stop);
  inBackground(admitWhenReady(boot, spec.version, alive.signal));
  await server.exited;
  alive.abort();
}
