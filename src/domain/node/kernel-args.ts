import { shortHash } from '../../api/short-hash.js';
import { isOn, itemsOf, type MachineConfig } from '../machine-config/documents.js';

export type Bootloader = 'grub' | 'sd-boot';

/** What a node's kernel command line is made of. Values can hold tokens, so a digest stands for each. */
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
  const usesUki = config.has('UnattendedInstallConfig') || isOn(config.at('machine.install.grubUseUKICmdline'));
  const source = bootloader === 'grub' && !usesUki ? 'config' : 'image';
  const running = wordsOf(commandLine);
  // What an image leaves out is none of the config's doing.
  const isInEffect = (arg: string) =>
    arg.startsWith('-')
      ? source === 'config' && !running.some((other) => [other, nameOf(other)].includes(arg.slice(1)))
      : running.includes(arg);
  const asked = configuredArgs(config);
  return { source, configured: asked.map(concealed), inEffect: asked.filter(isInEffect).map(concealed) };
}

/** The names of the arguments that an earlier boot had, that the config still asks for, and that this boot lacks. */
export function lostArgs(had: string[], { configured, inEffect }: KernelArgs): string[] {
  return namesOf(had.filter((arg) => configured.includes(arg) && !inEffect.includes(arg)));
}

export function namesOf(args: string[]): string[] {
  return [...new Set(args.map(nameOf))];
}

function nameOf(arg: string): string {
  return arg.replace(/=.*/s, '');
}

function concealed(arg: string): string {
  return arg.replace(/(?<==).*/s, shortHash);
}

/** As the kernel splits them: spaces between double quotes belong to the word. */
function wordsOf(text: string): string[] {
  return text.match(/(?:[^\s"]|"[^"]*"?)+/g) ?? [];
}
