import { durationMs } from '@bufbuild/protobuf/wkt';
import { status } from '@grpc/grpc-js';
import { MachineService, ApplyConfigurationRequest_Mode as Mode } from '../../gen/machine/machine_pb.js';
import { inBackground, scope, sleep } from '../changes.js';
import type { Boot } from '../machine/boot.js';
import { InvalidConfig, MachineConfig } from '../machine/config.js';
import { checkConfig } from '../machine/validation.js';
import { ADMINS, RpcError, unary } from './method.js';

const DEFAULT_TRIAL_MS = 60_000;

const DETAILS: Record<Exclude<Mode, Mode.AUTO>, string> = {
  [Mode.REBOOT]: 'Applied configuration with a reboot',
  [Mode.NO_REBOOT]: 'Applied configuration without a reboot',
  [Mode.TRY]: "Applied configuration without a reboot\nThe config is applied in 'try' mode and will be reverted",
  [Mode.STAGED]: 'Staged configuration to be applied after the next reboot',
};

function validated(data: Uint8Array, boot: Boot): MachineConfig {
  try {
    const config = new MachineConfig(Buffer.from(data).toString());
    checkConfig(config, boot.system.talos);
    if (boot.runs('1.11.0')) config.checkImagesFor(boot.system.talos);
    return config;
  } catch (error) {
    throw error instanceof InvalidConfig ? new RpcError(status.INVALID_ARGUMENT, error.message) : error;
  }
}

function effectiveMode(asked: Mode, config: MachineConfig, boot: Boot): Exclude<Mode, Mode.AUTO> {
  const neverReboots = boot.runs('1.14.0');
  if (asked === Mode.REBOOT && neverReboots) {
    throw new RpcError(
      status.UNIMPLEMENTED,
      'the REBOOT mode is not supported, please use AUTO or NO_REBOOT modes instead',
    );
  }
  const needsReboot = !neverReboots && config.needsRebootAfter(boot.config);
  if (asked === Mode.AUTO) return needsReboot ? Mode.REBOOT : Mode.NO_REBOOT;
  if (needsReboot && (asked === Mode.NO_REBOOT || asked === Mode.TRY)) {
    throw new RpcError(status.INVALID_ARGUMENT, "this config change can't be applied in immediate mode");
  }
  return asked;
}

function tryOut(config: MachineConfig, boot: Boot, forMs: number): void {
  const before = boot.config;
  boot.trial?.abort();
  boot.trial = scope(boot.power.signal);
  inBackground(sleep(forMs, boot.trial.signal).then(() => boot.activate(before)));
  boot.activate(config);
}

export const configMethods = [
  unary(MachineService.method.applyConfiguration, { roles: ADMINS }, (request, { machine, boot }) => {
    // Even a dry run, or a config that is then refused, makes a config on trial stay.
    if (request.mode !== Mode.TRY) boot.trial?.abort();
    const config = validated(request.data, boot);
    const mode = effectiveMode(request.mode, config, boot);
    if (request.dryRun) {
      return { messages: [{ mode, modeDetails: `Dry run summary:\n${DETAILS[mode]} (skipped in dry-run).` }] };
    }
    const name = Mode[mode].toLowerCase();
    boot.journal.print(`apply config request: mode ${name}`);
    machine.record('config-applied', name);
    if (mode === Mode.TRY)
      tryOut(config, boot, request.tryModeTimeout ? durationMs(request.tryModeTimeout) : DEFAULT_TRIAL_MS);
    else boot.save(config);
    if (mode === Mode.NO_REBOOT) boot.activate(config);
    if (mode === Mode.REBOOT) machine.sequencer.reboot(boot, { takeOver: true });
    return { messages: [{ mode, modeDetails: DETAILS[mode] }] };
  }),
];
