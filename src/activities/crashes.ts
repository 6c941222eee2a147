import { Trouble } from '../domain/finding.js';
import { versionOfImage } from '../domain/image-reference.js';
import type { NodeRef, StaticPod } from '../domain/plan.js';
import type { Machine } from '../talos/machine.js';
import { StaticPodStatus } from '../talos/resources.js';
import type { Unmet } from './static-pods.js';

/** A new API server may crash once or twice before it stays up. */
const RESTARTS_OF_A_LOOP = 3;
const LOG_LINES = 5;
const LINE_CHARACTERS = 400;

/**
 * How a static pod that is not up has crashed on this image, if it has. Only Talos is asked, because the pod may be the
 * cluster's one API server.
 */
export async function crashOf(
  machine: Machine,
  node: NodeRef,
  component: StaticPod,
  image: string,
): Promise<Unmet | undefined> {
  const pod = `kube-system/${component}-${node.name}`;
  const [container] = (await machine.get(StaticPodStatus, pod)) ?? [];
  // The runtime may know an image by another repository's name.
  if (!container || versionOfImage(container.image) !== versionOfImage(image)) return undefined;
  const { restartCount, state, lastState } = container;
  const exit = state.terminated ?? lastState.terminated;
  if (!exit || exit.exitCode === 0) return undefined;

  const isCrashLoop = restartCount >= RESTARTS_OF_A_LOOP;
  const id = exit.containerID?.replace(/^.*\/\//, '').slice(0, 12) ?? '';
  const log = await lastLines(machine, `${pod}:${component}:${id}`);
  const crashed = `it ${isCrashLoop ? 'keeps crashing' : 'has crashed'}, with exit code ${exit.exitCode}`;
  return { cause: log ? `${crashed}. Its log ends:\n${log}` : crashed, isCrashLoop };
}

/** The kubelet removes a dead container's log when the next one dies, so it may be gone. */
async function lastLines(machine: Machine, container: string): Promise<string | undefined> {
  try {
    const lines = (await machine.containerLog(container, LOG_LINES)).match(/.+/g) ?? [];
    return lines.map((line) => line.slice(0, LINE_CHARACTERS)).join('\n');
  } catch (error) {
    if (error instanceof Trouble) return undefined;
    throw error;
  }
}
