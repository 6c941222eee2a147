import { randomUUID } from 'node:crypto';
import { status } from '@grpc/grpc-js';
import { ContainerDriver, type ContainerdInstance, ContainerdNamespace } from '../../gen/common/common_pb.js';
import { ImageService } from '../../gen/machine/image_pb.js';
import { LifecycleService } from '../../gen/machine/lifecycle_pb.js';
import { MachineService, RebootRequest_Mode, UpgradeRequest_RebootMode } from '../../gen/machine/machine_pb.js';
import { pinned } from '../images.js';
import { type Boot, Stage } from '../machine/boot.js';
import { PullFailed, type Store } from '../machine/image-store.js';
import { install } from '../machine/installer.js';
import { minorOf } from '../releases.js';
import { checkEtcdForUpgrade } from './etcd-methods.js';
import { ADMINS, type Call, OPERATORS, RpcError, streaming, unary } from './method.js';

const { method } = MachineService;
const LIFECYCLE_API = '1.13.0';
const DISK = '/dev/sda';
const UNSENT_EXIT_CODE =
  'machined Internal [/machine.LifecycleService/Upgrade] stream rpc error: code = Internal desc = ' +
  'upgrade failed: failed to send exit code: context canceled';

function storeOf(
  { driver, namespace }: Partial<Pick<ContainerdInstance, 'driver' | 'namespace'>> = {},
  code = status.INVALID_ARGUMENT,
): Store {
  const instance = driver === ContainerDriver.CRI ? 'cri' : 'system';
  if (namespace === ContainerdNamespace.NS_SYSTEM) return `${instance}/system`;
  if (namespace === ContainerdNamespace.NS_CRI) return `${instance}/k8s.io`;
  throw new RpcError(code, 'invalid containerd namespace NS_UNKNOWN');
}

async function pull({ machine, boot, signal }: Call, store: Store, image: string): Promise<void> {
  if (store.startsWith('cri/') && boot.services.signal.aborted) {
    throw new RpcError(status.UNAVAILABLE, 'error connecting to containerd: the CRI is not running');
  }
  try {
    await machine.images.pull(store, image, signal);
  } catch (error) {
    throw error instanceof PullFailed ? new RpcError(status.NOT_FOUND, `error pulling image: ${error.message}`) : error;
  }
}

function preserveSkipsEtcdChecks(boot: Boot): boolean {
  return boot.runs(minorOf(boot.system.talos) === 12 ? '1.12.9' : '1.13.4');
}

/** What machined logs around an installer: through Go's standard logger in 1.13, and the structured one from 1.14. */
function lifecycleLog(boot: Boot) {
  const { journal } = boot;
  const isStructured = boot.runs('1.14.0');
  const context = { ...(isStructured && { component: 'machined' }), service: 'lifecycle' };
  return {
    starting(image: string) {
      if (isStructured)
        journal.structured('info', 'starting upgrade', { ...context, installer_image: image, disk: DISK });
      else journal.print(`starting upgrade: installer_image=${image}, disk=${DISK}`);
    },
    progress(message: string) {
      journal.structured('info', 'upgrade progress', { ...context, message });
    },
    exited(code: number) {
      const fields = { ...context, exit_code: code };
      if (!isStructured)
        journal.print(`upgrade ${code === 0 ? 'completed successfully' : 'failed'}: exit_code=${code}`);
      else if (code === 0) journal.structured('info', 'upgrade completed', fields);
      else journal.structured('warn', 'upgrade failed', fields);
    },
  };
}

export const upgradeMethods = [
  unary(method.upgrade, { roles: ADMINS }, async ({ image, stage, force, preserve, rebootMode }, call) => {
    const { machine, boot, signal } = call;
    const mode = UpgradeRequest_RebootMode[rebootMode];
    boot.journal.print(`upgrade request received: staged ${stage}, force ${force}, reboot mode ${mode}`);
    boot.journal.print(`validating "${image}"`);
    await machine.images.pull('system/system', image, signal).catch((error: unknown) => {
      throw error instanceof PullFailed
        ? new Error(`error validating installer image "${image}": ${error.message}`)
        : error;
    });
    if (machine.etcd && !force && !(preserve && preserveSkipsEtcdChecks(boot))) await checkEtcdForUpgrade(call);
    signal.throwIfAborted();
    const actorId = randomUUID();
    const reference = machine.images.find('system/system', image) ?? image;
    if (stage) machine.sequencer.stageUpgrade(boot, reference, actorId);
    else machine.sequencer.upgrade(boot, reference, actorId);
    return { messages: [{ ack: 'Upgrade request received', actorId }] };
  }),

  unary(method.reboot, { roles: OPERATORS }, ({ mode }, { machine, boot }) => {
    const actorId = randomUUID();
    const known = mode === RebootRequest_Mode.FORCE && !boot.runs('1.12.0') ? RebootRequest_Mode.DEFAULT : mode;
    boot.journal.print(`reboot via API received. actor id: ${actorId}`);
    machine.sequencer.reboot(boot, { actorId, mode: RebootRequest_Mode[known].toLowerCase() });
    return { messages: [{ actorId }] };
  }),

  unary(method.rollback, { roles: ADMINS }, (_, { machine, boot }) => {
    if (!machine.slots.other) {
      throw new Error(
        boot.system.bootloader === 'sd-boot' ? 'previous UKI not found' : 'cannot rollback to "", label does not exist',
      );
    }
    machine.swapSlots();
    machine.isFallbackArmed = false;
    machine.sequencer.reboot(boot, { mode: 'rollback', takeOver: true });
    return { messages: [{}] };
  }),

  unary(method.imagePull, { roles: OPERATORS }, async ({ namespace, reference }, call) => {
    await pull(call, storeOf({ driver: ContainerDriver.CRI, namespace }), reference);
    return { messages: [{}] };
  }),

  streaming(ImageService.method.pull, { roles: OPERATORS, since: LIFECYCLE_API }, async (request, call, send) => {
    const store = storeOf(request.containerd);
    const name = pinned(request.imageRef);
    const wasCached = call.machine.images.find(store, request.imageRef) !== undefined;
    await pull(call, store, request.imageRef);
    if (!wasCached) send({ response: { case: 'pullProgress', value: { layerId: name.slice(-12) } } });
    send({ response: { case: 'name', value: name } });
  }),

  streaming(LifecycleService.method.upgrade, { roles: ADMINS, since: LIFECYCLE_API }, async (request, call, send) => {
    const { machine, boot } = call;
    if (boot.installer === 'running' && boot.stage !== Stage.UPGRADING) {
      throw new RpcError(status.FAILED_PRECONDITION, 'another installation/upgrade is already in progress');
    }
    const name = request.source?.imageName;
    if (!name) throw new RpcError(status.INVALID_ARGUMENT, 'installer image name is required');
    const log = lifecycleLog(boot);
    // The start is logged before the image is looked for, and that failure is not logged at all.
    log.starting(name);
    const image = machine.images.find(storeOf(request.containerd, status.INTERNAL), name);
    if (!image) {
      throw new RpcError(status.INTERNAL, `upgrade failed: installer image "${name}" not found in containerd store`);
    }
    const output = (line: string) => {
      log.progress(`${line}\n`);
      send({ progress: { response: { case: 'message', value: `${line}\n` } } });
    };
    // The installer ends with the machine's power, not with the caller's stream.
    const exitCode = await install(machine, image, { api: 'lifecycle', signal: boot.power.signal, output });
    if (boot.installer === 'unused') machine.cluster.referee.upgradeEnded(machine);
    log.exited(exitCode);
    send({ progress: { response: { case: 'exitCode', value: exitCode } } });
    // With the caller gone, the request log records a failure, however well the install went.
    if (call.signal.aborted) boot.journal.print(UNSENT_EXIT_CODE);
    else if (exitCode !== 0) boot.journal.print(`installer container exited with code ${exitCode}`);
  }),
];
