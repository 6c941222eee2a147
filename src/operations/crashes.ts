import { Trouble } from '../api/finding.js';
import type { StaticPod } from '../api/plan.js';
import { versionOfImage } from '../domain/installer/image-reference.js';
import type { Machine } from '../talos/machine.js';
import { StaticPodStatus } from '../talos/resources.js';

// Only Talos is asked here, because what has crashed may be the cluster's one API server.

/** Why a component is not up. */
export interface Unmet {
  cause: string;
  /** It has crashed too often for waiting to help. */
  isCrashLoop?: boolean;
}

/** A new API server may crash once or twice before it stays up. */
const RESTARTS_OF_A_LOOP = 3;
const LINES_READ = 200;
const LINES_SHOWN = 5;
const LINE_CHARACTERS = 400;

/** How a static pod that is not up has crashed, if it has. With `image`, the crashes of an earlier one do not count. */
export async function crashOf(machine: Machine, component: StaticPod, image?: string): Promise<Unmet | undefined> {
  const crash = await readCrash(machine, component, image);
  // The next container may have died between the two readings, and its log is then the one to show.
  return crash?.hasLog === false ? ((await readCrash(machine, component, image)) ?? crash) : crash;
}

async function readCrash(machine: Machine, component: StaticPod, image: string | undefined) {
  const container = await containerOf(machine, component);
  // The runtime may know an image by another repository's name.
  if (!container || (image && versionOfImage(container.image) !== versionOfImage(image))) return undefined;
  const exit = container.state.terminated ?? container.lastState.terminated;
  if (!exit || exit.exitCode === 0) return undefined;

  const isCrashLoop = container.restartCount >= RESTARTS_OF_A_LOOP;
  const crashed = `it ${isCrashLoop ? 'keeps crashing' : 'has crashed'}, with exit code ${exit.exitCode}`;
  const lines = await readLog(machine, component, exit.containerID);
  return { cause: crashed + quoted('Its log ends', lines), isCrashLoop, hasLog: lines.length > 0 };
}

/** How the kubelet has crashed, if Talos is waiting to start it again. */
export async function kubeletCrash(machine: Machine): Promise<Unmet | undefined> {
  if (!(await machine.lastEvent('kubelet'))?.startsWith('Error running')) return undefined;
  const lines = (await machine.log('kubelet', LINES_SHOWN)).match(/.+/g) ?? [];
  return { cause: `it has crashed${quoted('Its log ends', lines)}` };
}

/** What a static pod complains of while it runs and does not serve, to follow its cause. */
export async function complaintsOf(machine: Machine, component: StaticPod): Promise<string> {
  const container = await containerOf(machine, component);
  const lines = container ? await readLog(machine, component, container.containerID) : [];
  return quoted(
    'Its last errors are',
    lines.filter((line) => /^[EW]\d{4} /.test(line)),
  );
}

async function containerOf(machine: Machine, component: StaticPod) {
  return (await machine.get(StaticPodStatus, podOf(machine, component)))?.[0];
}

/** The kubelet removes a dead container's log when the next one dies, so it may be gone. */
async function readLog(machine: Machine, component: StaticPod, containerId = ''): Promise<string[]> {
  const id = `${podOf(machine, component)}:${component}:${containerId.replace(/^.*\/\//, '').slice(0, 12)}`;
  try {
    return (await machine.containerLog(id, LINES_READ)).match(/.+/g) ?? [];
  } catch (error) {
    if (error instanceof Trouble) return [];
    throw error;
  }
}

function podOf({ callee }: Machine, component: StaticPod): string {
  return `kube-system/${component}-${callee.name}`;
}

function quoted(lead: string, lines: string[]): string {
  const shown = lines.slice(-LINES_SHOWN).map((line) => line.slice(0, LINE_CHARACTERS));
  return shown.length > 0 ? `. ${lead}:\n${shown.join('\n')}` : '';
}
