import { minorOf } from './version.js';

/** When the releases in these tables were last read from their projects' tags. */
export const TABLES_DATE = 'August 2026';

/** The oldest Talos minor whose API Belay speaks. */
export const OLDEST_TALOS_MINOR = 9;

/** The newest minor in Talos' own table, `pkg/machinery/compatibility`. Later ones are assumed to keep its pattern. */
export const NEWEST_TALOS_MINOR = 15;

/** How many minors a kubelet or kube-proxy may be behind the API servers. */
export const KUBELET_SKEW = 3;

/**
 * Patches for the hops on the way; for Kubernetes, those for which Sidero has a kubelet image. A minor with no final
 * release is missing: nobody should pass through a preview.
 */
const NEWEST_PATCHES: Record<'talos' | 'kubernetes', readonly string[]> = {
  talos: ['v1.9.6', 'v1.10.9', 'v1.11.6', 'v1.12.11', 'v1.13.9'],
  kubernetes: [
    'v1.27.16',
    'v1.28.15',
    'v1.29.15',
    'v1.30.14',
    'v1.31.14',
    'v1.32.13',
    'v1.33.13',
    'v1.34.9',
    'v1.35.6',
    'v1.36.3',
  ],
};

export function newestPatch(product: 'talos' | 'kubernetes', minor: number): string | undefined {
  return NEWEST_PATCHES[product].find((version) => minorOf(version) === minor);
}

/** The Kubernetes minors that a Talos minor runs, both ends included. Every row of Talos' table is six wide. */
export function kubernetesRange(talosMinor: number): { oldest: number; newest: number } {
  return { oldest: talosMinor + 18, newest: talosMinor + 23 };
}

/** The Talos minors that run a Kubernetes minor, both ends included. */
export function talosRange(kubernetesMinor: number): { oldest: number; newest: number } {
  return { oldest: kubernetesMinor - 23, newest: kubernetesMinor - 18 };
}
