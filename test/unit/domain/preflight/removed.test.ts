import { describe, expect, it } from 'vitest';
import { MachineConfig } from '../../../../src/domain/machine-config/documents.js';
import { readArguments } from '../../../../src/domain/preflight/arguments.js';
import {
  deprecatedCalls,
  outdatedManifests,
  removedApis,
  removedArguments,
} from '../../../../src/domain/preflight/removed.js';
import { cluster, planFor } from '../planner/cluster.js';

function problemsOf(config: string, kubernetes = 'v1.34.3') {
  const observed = cluster(
    { cp: { system: { arguments: readArguments(new MachineConfig(config)) } } },
    { kubernetes: 'v1.32.4' },
  );
  return removedArguments(observed.nodes, planFor(observed, { kubernetes }));
}

describe('what a later minor removes', () => {
  it.each([
    [
      'cluster: { apiServer: { extraArgs: { cloud-provider: external } } }',
      'kube-apiserver on cp is given the flag --cloud-provider, which is gone in Kubernetes 1.33.',
    ],
    [
      'cluster: { scheduler: { extraArgs: { feature-gates: "A=true, AppArmor=true" } } }',
      'kube-scheduler on cp is given the feature gate AppArmor,',
    ],
    [
      'machine: { kubelet: { extraArgs: { register-schedulable: "true" } } }',
      'kubelet on cp is given the flag --register-schedulable, which is gone in Kubernetes 1.34.',
    ],
    ['machine: { kubelet: { extraConfig: { featureGates: { CPUManager: true } } } }', 'feature gate CPUManager'],
    [
      'version: v1alpha1\n---\nkind: KubeletConfig\nconfig: { featureGates: { CPUManager: true } }',
      'feature gate CPUManager',
    ],
    [
      'kind: KubeAPIServerConfig\nextraArgs: { feature-gates: [A=true, WatchBookmark=true] }',
      'feature gate WatchBookmark',
    ],
  ])('refuses %j', (config, message) => {
    expect(problemsOf(config)).toMatchObject([{ node: 'cp', message: expect.stringContaining(message) }]);
  });

  it.each([
    ['another component keeps', 'machine: { kubelet: { extraArgs: { cloud-provider: external } } }', 'v1.34.3'],
    ['is only in a comment', 'cluster:\n  apiServer:\n    # extraArgs: { cloud-provider: external }\n', 'v1.34.3'],
    ['goes after the target', 'machine: { kubelet: { extraArgs: { cloud-config: /x } } }', 'v1.33.6'],
  ])('accepts a flag that %s', (_, config, target) => {
    expect(problemsOf(config, target)).toEqual([]);
  });

  const apiServer = (gates: string, runtimeConfig: string) =>
    JSON.stringify({
      cluster: { apiServer: { extraArgs: { 'feature-gates': gates, 'runtime-config': runtimeConfig } } },
    });
  const POLICY = 'MutatingAdmissionPolicy=true';
  const ALPHA = 'admissionregistration.k8s.io/v1alpha1=true';
  const BETA = 'admissionregistration.k8s.io/v1beta1';

  it.each([
    [POLICY, ALPHA, 'ApiVersionNotEnabled', `Kubernetes 1.34 never turns ready unless it has ${BETA}=true`],
    ['AllBeta=true', 'resource.k8s.io/v1beta1,coordination.k8s.io/v1beta1', 'ApiVersionNotEnabled', BETA],
    [POLICY, `${ALPHA},${BETA}/mutatingadmissionpolicies`, 'ApiVersionNotEnabled', BETA],
    [POLICY, 'api/alpha=true', 'ApiVersionNotEnabled', BETA],
    [POLICY, `api/all=true,${BETA}=false`, 'ApiVersionNotEnabled', BETA],
    ['CoordinatedLeaderElection=true', 'api/alpha', 'ApiVersionNotEnabled', 'coordination.k8s.io/v1beta1=true'],
    ['', 'networking.k8s.io/v1alpha1=false', 'RemovedApiVersion', 'networking.k8s.io/v1alpha1 in --runtime-config'],
    ['', 'networking.k8s.io/v1alpha1/ipaddresses', 'RemovedApiVersion', 'gone in Kubernetes 1.34'],
  ])('refuses the gates %j with the runtime-config %j', (gates, runtimeConfig, reason, text) => {
    expect(problemsOf(apiServer(gates, runtimeConfig))[0]).toMatchObject({
      reason,
      message: expect.stringContaining(text),
    });
  });

  it.each([
    [POLICY, `${ALPHA}, ${BETA}=true`],
    [POLICY, 'api/all=true'],
    ['MutatingAdmissionPolicy=false', ALPHA],
    ['DynamicResourceAllocation=true', 'resource.k8s.io/v1beta1'],
  ])('accepts the gates %j with the runtime-config %j', (gates, runtimeConfig) => {
    expect(problemsOf(apiServer(gates, runtimeConfig))).toEqual([]);
  });

  it('keeps no value of any flag', () => {
    const config = 'cluster: { apiServer: { extraArgs: { oidc-client-secret: hunter2 } } }';
    expect(JSON.stringify(readArguments(new MachineConfig(config)))).not.toContain('hunter2');
  });

  it('finds a bootstrap manifest that uses a removed API', () => {
    const objects = [
      { apiVersion: 'admissionregistration.k8s.io/v1beta1', kind: 'ValidatingAdmissionPolicy' },
      { apiVersion: 'resource.k8s.io/v1alpha3', kind: 'DeviceClass' },
      { apiVersion: 'admissionregistration.k8s.io/v1', kind: 'ValidatingAdmissionPolicyBinding' },
    ];
    expect(outdatedManifests(objects, removedApis([34]))).toHaveLength(2);
    expect(outdatedManifests(objects, removedApis([33]))).toEqual([]);
  });

  it('reports calls to a deprecated API only when the target removes it', () => {
    const gauge = (resource: string, release: string) =>
      `apiserver_requested_deprecated_apis{group="g",removed_release="${release}",resource="${resource}",subresource="",version="v1beta1"} 1`;
    const metrics = [gauge('stays', ''), gauge('goes', '1.34'), gauge('later', '1.37')].join('\n');
    expect(deprecatedCalls(metrics, 34)).toMatchObject([{ api: 'g/v1beta1/goes', minor: 34 }]);
  });
});
