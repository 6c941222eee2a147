import { compareVersions, isWithin, minorOf } from './version.js';

/** `DefaultEtcdVersion`, from each listed release of Talos up to the next. */
const BUILT_IN: [talos: string, etcd: string][] = [
  ['1.9.0', 'v3.5.17'],
  ['1.9.3', 'v3.5.18'],
  ['1.9.5', 'v3.5.19'],
  ['1.9.6', 'v3.5.21'],
  ['1.10.9', 'v3.5.26'],
  ['1.11.0', 'v3.6.4'],
  ['1.11.3', 'v3.6.5'],
  ['1.12.0', 'v3.6.7'],
  ['1.12.5', 'v3.6.8'],
  ['1.12.7', 'v3.6.9'],
  ['1.12.8', 'v3.6.11'],
  ['1.13.0', 'v3.6.9'],
  ['1.13.1', 'v3.6.11'],
  ['1.13.4', 'v3.6.12'],
  ['1.14.0', 'v3.7.1'],
];

/** The patch that every member must have run before one of them starts the next minor, by that next minor. */
const NEEDED_BEFORE: Partial<Record<number, string>> = { 6: 'v3.5.26', 7: 'v3.6.11' };

/** The etcd that a release of Talos runs when `cluster.etcd.image` pins none. */
export function builtInEtcd(talos: string): string | undefined {
  return BUILT_IN.findLast(([since]) => isWithin(talos, `>=${since}`))?.[1];
}

/** The etcd minors that take the flags which a release of Talos passes, both ends included. */
export function etcdRange(talos: string): { oldest: number; newest: number } {
  return minorOf(talos) <= 13 ? { oldest: 5, newest: 6 } : { oldest: 6, newest: 7 };
}

/** What a member at `from` must run before any member may start `to`, if anything. */
export function etcdNeededFirst(from: string, to: string): string | undefined {
  if (minorOf(to) <= minorOf(from)) return undefined;
  const needed = NEEDED_BEFORE[minorOf(to)] ?? `v3.${minorOf(to) - 1}.0`;
  return compareVersions(from, needed) < 0 ? needed : undefined;
}
