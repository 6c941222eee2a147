import { status } from '@grpc/grpc-js';
import { LifecycleService, type LifecycleServiceUpgradeRequest } from '../../gen/machine/lifecycle_pb.js';
import { sleep } from '../changes.js';
import type { Boot } from '../machine/boot.js';
import { install } from '../machine/installer.js';
import { storeOf } from './containerd.js';
import { ADMINS, type Call, goError, RpcError, streaming } from './method.js';

const DISK = '/dev/sda';
const CHUNKS = /.{1,512}/gs;
const LINES = /.*\n|.+/g;
const SEND_FAILURE = 'rpc error: code = Canceled desc = context canceled';

type Progress = { case: 'message'; value: string } | { case: 'exitCode'; value: number };

const locked = new WeakSet<Boot>();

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

/** Until the installer's task starts, each step ends with the caller's stream, and nothing is written. */
async function prepare(
  name: string,
  { containerd }: LifecycleServiceUpgradeRequest,
  { machine, signal }: Call,
): Promise<string> {
  const store = storeOf(containerd);
  if (signal.aborted) throw new Error('failed to create lease: context canceled');
  const image = machine.images.find(store, name);
  if (!image) throw new Error(`installer image "${name}" not found in containerd store: image "${name}": not found`);
  await sleep(machine.cluster.scenario.timing.installerStart, signal).catch(() => {
    throw new Error('failed to create container: context canceled');
  });
  return image;
}

/** The installer ends with the machine's power, not with the caller's stream. */
async function run(image: string, { machine, boot, signal }: Call, send: (progress: Progress) => void): Promise<void> {
  const log = lifecycleLog(boot);
  let hasSendFailed = false;
  const output = (text: string) => {
    for (const value of text.match(boot.runs('1.14.0') ? LINES : CHUNKS) ?? []) {
      // Each message is logged and then sent, so the first that cannot be sent is the last in the log.
      if (hasSendFailed) return;
      log.progress(value);
      hasSendFailed = signal.aborted;
      send({ case: 'message', value });
    }
  };
  const exitCode = await install(machine, image, { api: 'lifecycle', signal: boot.power.signal, output });
  if (boot.installer === 'unused') machine.cluster.referee.upgradeEnded(machine);
  if (hasSendFailed) boot.journal.print(`error streaming output: failed to send message: ${SEND_FAILURE}`);
  log.exited(exitCode);
  // With the caller gone, the call fails, however well the install went.
  if (signal.aborted) throw new Error(`failed to send exit code: ${SEND_FAILURE}`);
  send({ case: 'exitCode', value: exitCode });
  if (exitCode !== 0) boot.journal.print(`installer container exited with code ${exitCode}`);
}

export const lifecycleMethods = [
  streaming(LifecycleService.method.upgrade, { roles: ADMINS, since: '1.13.0' }, async (request, call, send) => {
    const { boot } = call;
    if (locked.has(boot)) {
      throw new RpcError(status.FAILED_PRECONDITION, 'another installation/upgrade is already in progress');
    }
    const name = request.source?.imageName;
    if (!name) throw new RpcError(status.INVALID_ARGUMENT, 'installer image name is required');
    locked.add(boot);
    // The start is logged before anything can fail, and what fails is told only by the request's own log line.
    lifecycleLog(boot).starting(name);
    try {
      await run(await prepare(name, request, call), call, (response) => send({ progress: { response } }));
    } catch (error) {
      throw new RpcError(status.INTERNAL, `upgrade failed: ${goError(error)}`);
    } finally {
      locked.delete(boot);
    }
  }),
];
