import parseDuration from 'parse-duration';
import { controllerOf, type Pod } from '../kube-api/objects.js';

/** How a pod behaves, since nothing really runs in it. */
export interface Script {
  log: string;
  readyAfterMs: number;
  stopForMs: number;
  /** Absent for a pod that runs until it is stopped. */
  exit: { code: number; afterMs: number } | undefined;
}

/** Reads `belay.lab/exit-code` and the like, or `LAB_EXIT_CODE` in the environment, for those who cannot annotate. */
export function scriptOf(pod: Pod, podStopMs: number): Script {
  const setting = (name: string) => {
    const variable = `LAB_${name.toUpperCase().replace('-', '_')}`;
    const fromEnvironment = pod.spec.containers.flatMap(({ env }) => env).find((entry) => entry.name === variable);
    return pod.metadata.annotations[`belay.lab/${name}`] ?? fromEnvironment?.value;
  };
  const duration = (name: string) => parseDuration(setting(name) ?? '') ?? undefined;
  const exits = pod.spec.restartPolicy !== 'Always';
  // kube-proxy and its like have nothing to finish, and go at the first signal.
  const isSystemDaemon = pod.metadata.namespace === 'kube-system' && controllerOf(pod) === 'DaemonSet';
  const graceMs = (pod.metadata.deletionGracePeriodSeconds ?? Number.POSITIVE_INFINITY) * 1000;
  return {
    log: setting('log') ?? '',
    readyAfterMs: duration('ready-after') ?? 0,
    stopForMs: Math.min(duration('stop-for') ?? (isSystemDaemon ? 0 : podStopMs), graceMs),
    exit: exits
      ? { code: Math.trunc(Number(setting('exit-code'))) || 0, afterMs: duration('run-for') ?? 0 }
      : undefined,
  };
}
