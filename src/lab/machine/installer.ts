import { sleep } from '../changes.js';
import { atLeast, hostMismatch } from '../releases.js';
import { InvalidConfig, type MachineConfig } from './config.js';
import { lastWords, logged, progress } from './installer-output.js';
import type { Machine } from './machine.js';
import { installedSystem, type System, type UpgradeApi } from './system.js';
import { checkConfig } from './validation.js';

/** Installers before 1.14 exit with 1, whatever went wrong. */
const EXIT_CODES = { config: 2, environment: 4, io: 6 };

interface Failure {
  kind: keyof typeof EXIT_CODES;
  message: string;
}

function preflight(machine: Machine, target: System, config: MachineConfig): Failure | undefined {
  const mismatch = hostMismatch(machine.system.talos, target.talos);
  if (mismatch) return { kind: 'environment', message: `pre-flight checks failed: ${mismatch}` };
  try {
    checkConfig(config, target.talos, { requiresInstall: machine.system.platform === 'metal' });
    if (!atLeast(target.talos, '1.11.0')) config.checkImagesFor(target.talos);
    return undefined;
  } catch (error) {
    if (!(error instanceof InvalidConfig)) throw error;
    return { kind: 'config', message: `machine configuration is invalid: ${error.message}` };
  }
}

/** Runs an installer image, which overwrites the slot that would not boot next. Returns its exit code. */
export async function install(
  machine: Machine,
  image: string,
  { api, signal, output }: { api: UpgradeApi; signal: AbortSignal; output?: (text: string) => void },
): Promise<number> {
  const { boot, cluster } = machine;
  const config = boot?.config ?? machine.savedConfig;
  const target = installedSystem(image, machine.system, config, api);
  const before = boot?.installer ?? 'unused';
  machine.installs++;
  machine.record('install-started', image);
  cluster.referee.installerStarted(machine, machine.system, target, before === 'done');
  if (boot) boot.installer = 'running';

  output?.(logged(`running Talos installer ${target.talos}`));
  let failure = preflight(machine, target, config);
  if (!failure) {
    const halfMs = cluster.scenario.timing.install / 2;
    await sleep(halfMs, signal);
    output?.(progress(target, machine.system));
    await sleep(halfMs, signal);
  }
  if (!failure && machine.suffers('install-fails')) {
    failure = { kind: 'io', message: 'failed to install bootloader: write /boot: input/output error' };
  }
  if (boot) boot.installer = failure ? before : 'done';
  if (failure) {
    output?.(lastWords(target.talos, failure.message));
    machine.record('install-failed', failure.message);
    return atLeast(target.talos, '1.14.0') ? EXIT_CODES[failure.kind] : 1;
  }
  machine.slots = { next: target, other: machine.slots.next };
  machine.isFallbackArmed = true;
  output?.(logged(`installation of ${target.talos} complete`));
  machine.record('installed', image);
  return 0;
}
