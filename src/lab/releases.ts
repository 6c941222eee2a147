import semver from 'semver';

export const OLDEST_TALOS_MINOR = 9;

/** The Kubernetes version built into Talos, from each listed release up to the next. */
const DEFAULT_KUBERNETES = {
  '1.9.0': 'v1.32.0',
  '1.9.3': 'v1.32.1',
  '1.9.4': 'v1.32.2',
  '1.9.5': 'v1.32.3',
  '1.9.6': 'v1.32.4',
  '1.10.0': 'v1.33.0',
  '1.10.3': 'v1.33.1',
  '1.10.5': 'v1.33.2',
  '1.10.6': 'v1.33.3',
  '1.10.7': 'v1.33.4',
  '1.10.8': 'v1.33.6',
  '1.11.0': 'v1.34.0',
  '1.11.2': 'v1.34.1',
  '1.12.0': 'v1.35.0',
  '1.12.5': 'v1.35.2',
  '1.12.7': 'v1.35.4',
  '1.13.0': 'v1.36.0',
  '1.13.3': 'v1.36.1',
  '1.13.5': 'v1.36.2',
  '1.13.9': 'v1.36.3',
  '1.14.0': 'v1.37.0-rc.0',
};

const DEFAULT_COREDNS = {
  '1.9.0': 'v1.12.0',
  '1.10.0': 'v1.12.1',
  '1.11.0': 'v1.12.2',
  '1.11.1': 'v1.12.3',
  '1.11.3': 'v1.12.4',
  '1.12.0': 'v1.13.2',
  '1.12.8': 'v1.14.3',
  '1.12.9': 'v1.14.2',
  '1.13.7': 'v1.14.4',
  '1.13.8': 'v1.14.6',
};

const DEFAULT_ETCD = {
  '1.9.0': '3.5.17',
  '1.9.3': '3.5.18',
  '1.9.5': '3.5.19',
  '1.9.6': '3.5.21',
  '1.10.9': '3.5.26',
  '1.11.0': '3.6.4',
  '1.11.3': '3.6.5',
  '1.12.0': '3.6.7',
  '1.12.5': '3.6.8',
  '1.12.7': '3.6.9',
  '1.12.8': '3.6.11',
  '1.13.0': '3.6.9',
  '1.13.1': '3.6.11',
  '1.13.4': '3.6.12',
  '1.14.0': '3.7.1',
};

/** The kernel of each minor's first release. */
const KERNELS = {
  '1.9.0': '6.12.5-talos',
  '1.10.0': '6.12.25-talos',
  '1.11.0': '6.12.43-talos',
  '1.12.0': '6.18.1-talos',
  '1.13.0': '6.18.24-talos',
  '1.14.0': '6.18.44-talos',
};

export function minorOf(version: string): number {
  return semver.minor(version);
}

/** Like Talos' own checks, this ignores a pre-release suffix. */
export function atLeast(version: string, floor: string): boolean {
  return semver.gte(version.replace(/-.*/, ''), floor);
}

function builtInto(talos: string, table: Record<string, string> & { '1.9.0': string }): string {
  return Object.entries(table).findLast(([since]) => atLeast(talos, since))?.[1] ?? table['1.9.0'];
}

export function defaultKubernetes(talos: string): string {
  return builtInto(talos, DEFAULT_KUBERNETES);
}

export function defaultEtcd(talos: string): string {
  return builtInto(talos, DEFAULT_ETCD);
}

export function kernelOf(talos: string): string {
  return builtInto(talos, KERNELS);
}

export function defaultCoreDns(talos: string): string {
  return builtInto(talos, DEFAULT_COREDNS);
}

/** Why this Talos cannot run this Kubernetes, if it cannot. Talos 1.9 takes 1.27 to 1.32, and each minor adds one. */
export function kubernetesMismatch(talos: string, kubernetes: string): string | undefined {
  const ahead = minorOf(kubernetes) - minorOf(talos);
  if (ahead >= 18 && ahead <= 23) return undefined;
  const age = ahead < 18 ? 'old' : 'new';
  return `version of Kubernetes ${kubernetes.slice(1)} is too ${age} to be used with Talos ${talos.slice(1)}`;
}

/** Why the installer of `target` refuses a host that runs `host`, if it does. */
export function hostMismatch(host: string, target: string): string | undefined {
  const step = minorOf(target) - minorOf(host);
  if (step > 2) return `host version ${host.slice(1)} is too old to upgrade to Talos ${target.slice(1)}`;
  if (step < -1) return `host version ${host.slice(1)} is too new to downgrade to Talos ${target.slice(1)}`;
  return undefined;
}
