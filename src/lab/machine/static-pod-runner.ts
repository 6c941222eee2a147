import { aborted, scope, sleep, within } from '../changes.js';
import { runApiServer } from './api-server.js';
import type { Boot } from './boot.js';
import type { Desired, Running } from './components.js';
import type { StaticPodName } from './config.js';
import { Container } from './container.js';

/** Long enough for a pod without probes to be seen Ready. */
const DOOMED_LIFE_MS = 100;

interface Pod {
  boot: Boot;
  name: StaticPodName;
  spec: Desired;
  /** The Kubernetes version of its image. */
  version: string;
  report: (status: Omit<Running, 'spec'>) => void;
}

/** Returns when the program has exited or a crash loop has begun, having stopped it. */
async function runHealthy({ boot, name, spec, version }: Pod, container: Container, signal: AbortSignal) {
  const { ailments } = boot.machine;
  const life = scope(signal);
  ailments.changes.subscribe(() => ailments.loopError(name) !== undefined && life.abort(), life.signal);
  try {
    if (name === 'kube-apiserver') await runApiServer(boot, { ...spec, version }, container, life.signal);
    else await aborted(life.signal);
  } catch (error) {
    if (!life.signal.aborted) throw error;
  } finally {
    life.abort();
  }
}

/** The end of a crash loop cuts the wait short, so that a long back-off does not slow a test down. */
async function backOff({ boot, name }: Pod, signal: AbortSignal): Promise<void> {
  const { ailments, cluster } = boot.machine;
  const wasLooping = ailments.loopError(name) !== undefined;
  const isCured = () => wasLooping && ailments.loopError(name) === undefined;
  const waited = within(cluster.scenario.timing.crashBackoff, signal, (wait) => ailments.changes.until(isCured, wait));
  await waited.catch(() => signal.throwIfAborted());
}

/** Runs a static pod's container until `signal` ends, and restarts it when it exits, as a kubelet would. */
export async function runStaticPod(pod: Pod, signal: AbortSignal): Promise<never> {
  const { boot, name, spec, version, report } = pod;
  const { machine } = boot;
  let previous: Container[] = [];
  for (let restarts = 0; ; restarts++) {
    signal.throwIfAborted();
    const container = new Container(spec.image);
    container.print('I', 'server.go:150', `"Starting ${name}" version="${version}"`);
    const doom = machine.ailments.takeCrash(name);
    const state = doom !== undefined && spec.hasProbes ? 'started' : 'ready';
    report({ state, restarts, containers: [...previous, container] });
    await (doom === undefined ? runHealthy(pod, container, signal) : sleep(DOOMED_LIFE_MS, signal));
    signal.throwIfAborted();

    const error = doom ?? machine.ailments.loopError(name);
    if (error !== undefined) container.print('E', 'run.go:72', `"command failed" err=${JSON.stringify(error)}`);
    container.exit();
    previous = [container];
    machine.record('component-crashed', `${name} ${spec.image}`);
    report({ state: 'crashed', restarts, containers: previous });
    await backOff(pod, signal);
  }
}
