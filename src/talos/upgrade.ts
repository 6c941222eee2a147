import { status } from '@grpc/grpc-js';
import { ContainerDriver, ContainerdNamespace } from '../gen/common/common_pb.js';
import { ImageService } from '../gen/machine/image_pb.js';
import { LifecycleService } from '../gen/machine/lifecycle_pb.js';
import { MachineService, RebootRequest_Mode, UpgradeRequest_RebootMode } from '../gen/machine/machine_pb.js';
import { collect } from './call.js';
import { TalosError } from './errors.js';
import type { Machine } from './machine.js';

const rpc = MachineService.method;

/** Talos gives a pull 20 minutes. One more lets its own error, which names the cause, arrive. */
export const PULL_DEADLINE_MS = 21 * 60_000;
const INSTALL_DEADLINE_MS = 60 * 60_000;
const PROBE_DEADLINE_MS = 5_000;

/** The pull and the install must name the same store. This one is on disk, as with talosctl. */
const INSTALLER_STORE = { driver: ContainerDriver.CRI, namespace: ContainerdNamespace.NS_SYSTEM };

export type RebootMode = 'default' | 'powercycle';

/** Pulls on the node, with the node's mirrors and credentials. A cached image is not fetched again. */
export async function pullImage(machine: Machine, image: string, use: 'system' | 'pod', signal?: AbortSignal) {
  const namespace = use === 'pod' ? ContainerdNamespace.NS_CRI : ContainerdNamespace.NS_SYSTEM;
  const options = { deadline: Date.now() + PULL_DEADLINE_MS, signal };
  await collect(machine.send(rpc.imagePull, { namespace, reference: image }, options));
}

/**
 * Talos 1.13+: pulls an installer into the store that `install` reads, and returns its name there. That is not always
 * the name that was asked for: an image with a digest is stored without its tag.
 */
export async function pullInstaller(machine: Machine, image: string, signal?: AbortSignal): Promise<string> {
  const request = { containerd: INSTALLER_STORE, imageRef: image };
  const options = { deadline: Date.now() + PULL_DEADLINE_MS, signal };
  let name: string | undefined;
  for await (const { response } of machine.send(ImageService.method.pull, request, options)) {
    if (response.case === 'name') name = response.value;
  }
  // A stream can end OK although cut short.
  if (!name) throw new TalosError(status.UNAVAILABLE, 'the reply was empty', 'Pull', machine.callee);
  return name;
}

/**
 * Talos 1.13+: writes the other boot slot while workloads keep running. The exit code is absent when the stream
 * ended without one. It takes no signal to cancel it: the installer would go on regardless, unwatched. Its output comes
 * in pieces that need not be lines.
 */
export async function install(
  machine: Machine,
  image: string,
  sendBy: number,
  onOutput: (piece: string) => void,
): Promise<number | undefined> {
  const request = { containerd: INSTALLER_STORE, source: { imageName: image } };
  const options = { sendBy, deadline: Date.now() + INSTALL_DEADLINE_MS };
  let exitCode: number | undefined;
  for await (const { progress } of machine.send(LifecycleService.method.upgrade, request, options)) {
    if (progress?.response.case === 'message') onOutput(progress.response.value);
    if (progress?.response.case === 'exitCode') exitCode = progress.response.value;
  }
  return exitCode;
}

/** Talos 1.13+ takes its install lock before it checks the image name, so an empty name asks without installing. */
export async function isInstalling(machine: Machine): Promise<boolean> {
  const request = { containerd: INSTALLER_STORE, source: { imageName: '' } };
  try {
    await collect(machine.send(LifecycleService.method.upgrade, request, { deadline: Date.now() + PROBE_DEADLINE_MS }));
    return false;
  } catch (error) {
    if (error instanceof TalosError && error.details.includes('already in progress')) return true;
    if (error instanceof TalosError && error.code === status.INVALID_ARGUMENT) return false;
    throw error;
  }
}

export interface LegacyUpgrade {
  image: string;
  stage: boolean;
  /** Skips Talos' own etcd checks, which refuse a cluster of two members. */
  force: boolean;
  rebootMode: RebootMode;
}

/**
 * Asks for Talos' own sequence: drain, install, reboot. Before it replies, Talos pulls the installer into a store
 * that `pullImage` does not fill, so the call may take as long as a pull. Until then, `signal` calls it off.
 */
export async function legacyUpgrade(
  machine: Machine,
  upgrade: LegacyUpgrade,
  sendBy: number,
  signal?: AbortSignal,
): Promise<void> {
  const { DEFAULT, POWERCYCLE } = UpgradeRequest_RebootMode;
  const request = {
    ...upgrade,
    rebootMode: upgrade.rebootMode === 'powercycle' ? POWERCYCLE : DEFAULT,
    // Data is kept either way, and on recent patch releases `true` also skips the etcd checks.
    preserve: false,
  };
  await collect(machine.send(rpc.upgrade, request, { sendBy, deadline: Date.now() + PULL_DEADLINE_MS, signal }));
}

export async function reboot(machine: Machine, mode: RebootMode, deadline: number): Promise<void> {
  const { DEFAULT, POWERCYCLE } = RebootRequest_Mode;
  await collect(machine.send(rpc.reboot, { mode: mode === 'powercycle' ? POWERCYCLE : DEFAULT }, { deadline }));
}
