import type { Reason } from '../../api/reasons.js';
import { removalsIn } from '../versions/removals.js';
import type { ComponentArguments, Switches } from './arguments.js';

/** An argument that would keep a component from starting. `what` follows the words "is given". */
export interface ArgumentFault {
  reason: Reason;
  what: string;
}

/**
 * Feature gates with which an API server never turns ready, unless `--runtime-config` enables the API that they watch.
 * Each row has the version that it needs in each minor. 1.30 to 1.34 are from real binaries, and the rest from source.
 */
const NEEDED_BY: Record<string, { group: string; resources: string[]; versions: Partial<Record<number, string>> }> = {
  MutatingAdmissionPolicy: {
    group: 'admissionregistration.k8s.io',
    resources: ['mutatingadmissionpolicies', 'mutatingadmissionpolicybindings'],
    versions: { 32: 'v1alpha1', 33: 'v1alpha1', 34: 'v1beta1', 35: 'v1beta1' },
  },
  MultiCIDRServiceAllocator: {
    group: 'networking.k8s.io',
    resources: ['servicecidrs', 'ipaddresses'],
    versions: { 30: 'v1alpha1', 31: 'v1beta1', 32: 'v1beta1' },
  },
  DynamicResourceAllocation: {
    group: 'resource.k8s.io',
    resources: ['resourceslices'],
    versions: { 30: 'v1alpha2', 31: 'v1alpha3', 32: 'v1beta1', 33: 'v1beta1' },
  },
  CoordinatedLeaderElection: {
    group: 'coordination.k8s.io',
    resources: ['leasecandidates'],
    versions: {
      31: 'v1alpha1',
      32: 'v1alpha2',
      33: 'v1beta1',
      34: 'v1beta1',
      35: 'v1beta1',
      36: 'v1beta1',
      37: 'v1beta1',
    },
  },
  PodCertificateRequest: {
    group: 'certificates.k8s.io',
    resources: ['podcertificaterequests'],
    versions: { 34: 'v1alpha1', 35: 'v1beta1', 36: 'v1beta1' },
  },
};

/** What in an API server's `--runtime-config` would keep it from serving on a minor of Kubernetes. */
export function runtimeConfigFaults(
  { component, featureGates, runtimeConfig }: ComponentArguments,
  minor: number,
): ArgumentFault[] {
  if (component !== 'kube-apiserver') return [];
  const unknown = Object.keys(runtimeConfig)
    .filter((key) => removalsIn(minor).apiVersions.some((gone) => `${key}/`.startsWith(`${gone}/`)))
    .map(
      (key): ArgumentFault => ({
        reason: 'RemovedApiVersion',
        what: `${key} in --runtime-config, which is gone in Kubernetes 1.${minor}`,
      }),
    );
  const lacking = Object.entries(NEEDED_BY).flatMap(([gate, { group, resources, versions }]): ArgumentFault[] => {
    const version = versions[minor];
    // Each of these gates is as mature as its API.
    const isOn = version && (featureGates[gate] ?? featureGates[version.includes('alpha') ? 'AllAlpha' : 'AllBeta']);
    if (!isOn || resources.every((resource) => isServed(runtimeConfig, group, version, resource))) return [];
    const needed = `${group}/${version}=true in --runtime-config`;
    const what = `the feature gate ${gate}, with which Kubernetes 1.${minor} never turns ready unless it has ${needed}`;
    return [{ reason: 'ApiVersionNotEnabled', what }];
  });
  return [...unknown, ...lacking];
}

/** The most specific key decides. Alpha and new beta APIs are off unless one enables them. */
function isServed(switches: Switches, group: string, version: string, resource: string): boolean {
  const level = version.includes('alpha') ? 'api/alpha' : 'api/beta';
  const keys = [`${group}/${version}/${resource}`, `${group}/${version}`, level, 'api/all'];
  return keys.map((key) => switches[key]).find((value) => value !== undefined) ?? false;
}
