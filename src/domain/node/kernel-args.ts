import { isOn, isRecord, itemsOf, type MachineConfig } from '../machine-config-documents.js';

export type Bootloader = 'grub' | 'sd-boot';

/** What a node's kernel command line is made of. Values can hold tokens, so only names are kept. */
export interface KernelArgs {
  /** Where an install takes the command line from, and with it the platform. */
  source: 'config' | 'image';
  /** Those in `machine.install.extraKernelArgs`. */
  configured: string[];
  /** Those of them that the running boot has. */
  inEffect: string[];
}

/** `machine.install.extraKernelArgs`, word by word. A word that starts with `-` asks for an argument's absence. */
export function configuredArgs(config: MachineConfig): string[] {
  return itemsOf(config.at('machine.install.extraKernelArgs')).flatMap((item) => wordsOf(String(item)));
}

export function kernelArgsOf(config: MachineConfig, bootloader: Bootloader, commandLine: string): KernelArgs {
  const asked = configuredArgs(config);
  const running = wordsOf(commandLine);
  const configured = [...new Set(asked.map(nameOf))];
  const unmet = asked.filter((arg) => !isInEffect(arg, running)).map(nameOf);
  const isBuiltOnHost =
    bootloader === 'grub' &&
    isRecord(config.at('machine.install')) &&
    !isOn(config.at('machine.install.grubUseUKICmdline'));
  return {
    source: isBuiltOnHost ? 'config' : 'image',
    configured,
    inEffect: configured.filter((name) => !unmet.includes(name)),
  };
}

/** The arguments that an earlier boot had, that the config still asks for, and that this boot lacks. */
export function lostArgs(had: string[], { configured, inEffect }: KernelArgs): string[] {
  return had.filter((name) => configured.includes(name) && !inEffect.includes(name));
}

function isInEffect(arg: string, running: string[]): boolean {
  if (!arg.startsWith('-')) return running.includes(arg);
  return !running.some((other) => arg.slice(1) === other || arg.slice(1) === nameOf(other));
}

function nameOf(arg: string): string {
  return arg.replace(/=.*/, '');
}

function wordsOf(text: string): string[] {
  return text.match(/\S+/g) ?? [];
}
