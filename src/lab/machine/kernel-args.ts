import { atLeast } from '../releases.js';

const PLATFORM = 'talos.platform';
const OVERWRITTEN = ['console', PLATFORM];

const METAL_ARGS = ['console=tty0'];
/** Those of hcloud, which stand in for every cloud's. */
const CLOUD_ARGS = ['console=tty1', 'console=ttyS0', 'net.ifnames=0'];

interface Host {
  talos: string;
  kernelArgs: string[];
}

function keyOf(arg: string): string {
  return arg.replace(/=.*/, '');
}

function first(args: string[], key: string): string | undefined {
  return args.find((arg) => keyOf(arg) === key);
}

function defaults(talos: string, platform: string): string[] {
  return [
    ...(platform === 'metal' ? METAL_ARGS : CLOUD_ARGS),
    ...(atLeast(talos, '1.14.0') ? [] : ['init_on_alloc=1', 'nvme_core.io_timeout=4294967295']),
    'slab_nomerge',
    'pti=on',
    'consoleblank=0',
    'printk.devkmsg=on',
    ...(atLeast(talos, '1.11.0') ? [] : ['ima_template=ima-ng', 'ima_appraise=fix', 'ima_hash=sha512']),
    ...(atLeast(talos, '1.10.0') ? ['selinux=1'] : []),
    ...(atLeast(talos, '1.12.0') ? ['module.sig_enforce=1'] : []),
    ...(atLeast(talos, '1.13.0') ? ['proc_mem.force_override=never'] : []),
  ];
}

/** The running Talos hands these on to the installer, so the list is that of the host's release. */
function carriedOver({ talos, kernelArgs }: Host): string[] {
  const keys = [
    'siderolink.api',
    'talos.events.sink',
    'talos.logging.kernel',
    'em.events_url',
    'talos.dashboard.disabled',
    'net.ifnames',
    ...(atLeast(talos, '1.10.0') ? ['talos.auditd.disabled'] : ['selinux', 'enforcing']),
    ...(atLeast(talos, '1.12.0') ? ['module.sig_enforce'] : []),
  ];
  return keys.flatMap((key) => first(kernelArgs, key) ?? []);
}

function withExtras(base: string[], extras: string[]): string[] {
  const replaced = OVERWRITTEN.filter((key) => first(extras, key));
  let args = base.filter((arg) => !replaced.includes(keyOf(arg)));
  for (const extra of extras) {
    const unwanted = /^-(.+)/.exec(extra)?.[1];
    args = unwanted ? args.filter((arg) => arg !== unwanted && keyOf(arg) !== unwanted) : [...args, extra];
  }
  return args;
}

export function platformOf(kernelArgs: string[]): string {
  return first(kernelArgs, PLATFORM)?.slice(PLATFORM.length + 1) ?? 'metal';
}

/** The command line that is built into an image's UKI. Neither the host nor its config has a say in it. */
export function imageCommandLine(talos: string, platform: string, secureBoot: boolean): string[] {
  return [`${PLATFORM}=${platform}`, ...defaults(talos, platform), ...(secureBoot ? ['lockdown=confidentiality'] : [])];
}

/** The command line that the installer of `talos` writes into GRUB's config. */
export function grubCommandLine(talos: string, host: Host, extraArgs: string[]): string[] {
  const platform = platformOf(host.kernelArgs);
  const keepsSerial = platform === 'metal' && host.kernelArgs.includes('console=ttyS0');
  const base = [
    `${PLATFORM}=${platform}`,
    first(host.kernelArgs, 'talos.config') ?? 'talos.config=none',
    ...defaults(talos, platform),
    ...(keepsSerial ? ['console=ttyS0'] : []),
  ];
  return withExtras(base, [...extraArgs, ...carriedOver(host)]);
}
