import { atLeast } from '../releases.js';
import type { System } from './system.js';

const USAGE = 'Usage:\n  installer install [flags]\n\nFlags:\n  -h, --help   help for install\n\n';

/** Lines as Go's standard logger writes them. */
export function logged(...lines: string[]): string {
  const stamp = new Date().toISOString().slice(0, 19).replaceAll('-', '/').replace('T', ' ');
  return lines.map((line) => `${stamp} ${line}\n`).join('');
}

/** What an installer says while it works: more than Talos 1.13 sends in one message. */
export function progress({ bootloader, talos }: System, host: System): string {
  const uki = `/boot/EFI/EFI/Linux/Talos-${talos}.efi`;
  const writing =
    bootloader === 'grub'
      ? [
          'copying from io reader to /boot/B/vmlinuz',
          'copying from io reader to /boot/B/initramfs.xz',
          'writing /boot/grub/grub.cfg to disk',
          'executing: grub-install --boot-directory=/boot --removable --efi-directory=/boot/EFI --no-nvram --target=i386-pc /dev/sda',
        ]
      : [
          `sd-boot: found existing UKIs during upgrade: [/boot/EFI/EFI/Linux/Talos-${host.talos}.efi]`,
          `copying /usr/install/amd64/vmlinuz.efi to ${uki}`,
          'copying /usr/install/amd64/systemd-boot.efi to /boot/EFI/EFI/boot/BOOTX64.efi',
          'updating EFI variables',
        ];
  const checks = ['running pre-flight checks', `host Talos version: ${host.talos}`, 'all pre-flight checks successful'];
  return logged(...checks, ...writing, 'META: loaded 0 keys', 'META: saved 1 keys');
}

/** Before 1.14 an installer gives its error twice, around its usage. */
export function lastWords(talos: string, error: string): string {
  return atLeast(talos, '1.14.0') ? `${error}\n` : `Error: ${error}\n${USAGE}${error}\n`;
}
