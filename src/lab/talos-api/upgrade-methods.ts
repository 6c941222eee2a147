import { randomUUID } from 'node:crypto';
import { status } from '@grpc/grpc-js';
import { ContainerDriver } from '../../gen/common/common_pb.js';
import { ImageService } from '../../gen/machine/image_pb.js';
import { MachineService, RebootRequest_Mode, UpgradeRequest_RebootMode } from '../../gen/machine/machine_pb.js';
import { normalised, pinned } from '../images.js';
import type { Boot } from '../machine/boot.js';
import { PullFailed, type Store } from '../machine/image-store.js';
import { minorOf } from '../releases.js';
import { storeOf } from './containerd.js';
import { checkEtcdForUpgrade } from './etcd-methods.js';
import { ADMINS, type Call, OPERATORS, RpcError, streaming, unary } from './method.js';

const { method } = MachineService;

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
    const reference = machine.images.find('system/system', normalised(image)) ?? image;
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

  streaming(ImageService.method.pull, { roles: OPERATORS, since: '1.13.0' }, async (request, call, send) => {
    const store = storeOf(request.containerd);
    const name = pinned(request.imageRef);
    const wasCached = call.machine.images.find(store, normalised(request.imageRef)) !== undefined;
    await pull(call, store, request.imageRef);
    if (!wasCached) send({ response: { case: 'pullProgress', value: { layerId: name.slice(-12) } } });
    send({ response: { case: 'name', value: name } });
  }),
];
