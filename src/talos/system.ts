import { parse } from 'yaml';
import { Trouble } from '../api/finding.js';
import type { Role } from '../api/plan.js';
import { kernelLogCommand } from '../domain/commands.js';
import { type MachineConfig, textOf } from '../domain/machine-config/documents.js';
import { valueAt } from '../domain/mapping.js';
import { configuredArgs, kernelArgsOf } from '../domain/node/kernel-args.js';
import type { System } from '../domain/observation.js';
import type { Machine } from './machine.js';
import { Extension, MachineType, SecurityState } from './resources.js';

/** Talos lists these among the extensions, though they are only notes on the image. */
const NOT_EXTENSIONS = new Set(['schematic', 'modules.dep', 'embedded-config']);

export function readRole(machine: Machine): Promise<Role> {
  return fact(machine, 'role', machine.get(MachineType, 'machine-type'));
}

/** What a machine cannot change without a boot. */
export interface BootFacts extends Omit<System, 'kernelArgs'> {
  bootId: string;
  version: string;
  role: Role;
}

export async function readBootFacts(machine: Machine, bootId: string): Promise<BootFacts> {
  const [{ version, platform }, role, statuses, security] = await Promise.all([
    machine.identify(),
    readRole(machine),
    fact(machine, 'extensions', machine.list(Extension)),
    fact(machine, 'bootloader and Secure Boot state', machine.get(SecurityState, 'securitystate')),
  ]);
  const extensions = statuses.map(({ spec }) => spec);
  const schematic = extensions.find(({ name }) => name === 'schematic');
  return {
    bootId,
    version,
    role,
    platform: await fact(machine, 'platform', platform || undefined),
    // Talos 1.9 does not say whether it booted a UKI, and does so only for Secure Boot.
    bootloader: security.bootedWithUki || security.secureBoot ? 'sd-boot' : 'grub',
    secureBoot: security.secureBoot,
    schematic: schematic?.version,
    factory: /\(https?:\/\/([^/)]+)[^)]*\)$/.exec(schematic?.author ?? '')?.[1],
    overlay: overlayIn(schematic?.extraInfo ?? ''),
    extensions: extensions.map(({ name }) => name).filter((name) => !NOT_EXTENSIONS.has(name)),
    hasKernelModules: extensions.some(({ name }) => name === 'modules.dep'),
  };
}

/** What a machine has booted. Which of its kernel arguments count is for its config to say. */
export async function readSystem(machine: Machine, facts: BootFacts, config: MachineConfig): Promise<System> {
  const { bootId: _boot, version: _version, role: _role, ...image } = facts;
  const hasArgs = configuredArgs(config).length > 0;
  const commandLine = hasArgs ? await fact(machine, 'kernel arguments', machine.file('/proc/cmdline')) : '';
  return { ...image, kernelArgs: kernelArgsOf(config, image.bootloader, commandLine) };
}

/** The Image Factory leaves a copy of the schematic in its extension. */
function overlayIn(schematic: string): string | undefined {
  return textOf(valueAt(parse(schematic, { logLevel: 'silent' }), 'overlay', 'name'));
}

/** A guess at any of these facts could cost a node its network or its boot, so a failure names the one that is missing. */
export async function fact<T>(
  machine: Machine,
  name: string,
  read: Promise<T | undefined> | T | undefined,
): Promise<T> {
  const { name: node, address } = machine.callee;
  const lead = `Belay cannot read the ${name} of ${node}.`;
  const value = await Promise.resolve(read).catch((error: unknown) => {
    if (!(error instanceof Trouble)) throw error;
    throw new Trouble(error.severity, { ...error.finding, message: `${lead} ${error.message}` });
  });
  if (value !== undefined) return value;
  const message = `${lead} Talos answers, but does not say.`;
  throw new Trouble('transient', { reason: 'FactUnreadable', message, node, commands: [kernelLogCommand(address)] });
}
