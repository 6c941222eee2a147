import type { Command } from '../../api/command.js';
import type { Finding } from '../../api/finding.js';
import type { Component, KubernetesStage, Plan } from '../../api/plan.js';
import type { Reason } from '../../api/reasons.js';
import { editConfigCommand, kubectl, listManifestsCommand } from '../commands.js';
import { versionOfImage } from '../installer/image-reference.js';
import type { ObservedNode } from '../observation.js';
import { removalsIn } from '../versions/removals.js';
import { minorOf } from '../versions/version.js';
import type { ComponentArguments } from './arguments.js';
import { type ArgumentFault, runtimeConfigFaults } from './runtime-config.js';

export interface RemovedApi {
  /** `group/version/resource` */
  api: string;
  minor: number;
  abandoned: boolean;
}

/** Flags, feature gates, API versions and admission plugins that would keep a component from starting after one of the hops. */
export function removedArguments(nodes: ObservedNode[], plan: Plan): Finding[] {
  const byName = new Map(nodes.map((node) => [node.name, node]));
  return hopsOf(plan).flatMap(({ to, nodes: steps }) =>
    steps.flatMap(({ name, address, images }) =>
      (byName.get(name)?.machine?.arguments ?? [])
        .filter(({ component }) => images[component] && crosses(byName.get(name), component, to))
        .flatMap((given) =>
          [...removedFrom(given, minorOf(to)), ...runtimeConfigFaults(given, minorOf(to))].map(({ reason, what }) => ({
            reason,
            message: `${given.component} on ${name} is given ${what}.`,
            node: name,
            commands: [editConfigCommand(address)],
          })),
        ),
    ),
  );
}

function removedFrom(
  { component, flags, featureGates, admissionPlugins }: ComponentArguments,
  minor: number,
): ArgumentFault[] {
  const gone = removalsIn(minor);
  const among = (given: string[], removed: string[] | undefined, reason: Reason, label: string) =>
    given
      .filter((name) => removed?.includes(name))
      .map((name) => ({ reason, what: `${label}${name}, which is gone in Kubernetes 1.${minor}` }));
  return [
    ...among(flags, gone.flags[component], 'RemovedFlag', 'the flag --'),
    ...among(Object.keys(featureGates), gone.featureGates, 'RemovedFeatureGate', 'the feature gate '),
    ...among(admissionPlugins, gone.admissionPlugins, 'RemovedAdmissionPlugin', 'the admission plugin '),
  ];
}

/** The minors that some API server has yet to reach. */
export function minorsAhead(nodes: ObservedNode[], plan: Plan): number[] {
  const controlPlanes = nodes.filter(({ role }) => role === 'controlplane');
  const hops = hopsOf(plan).filter(({ to }) => controlPlanes.some((node) => crosses(node, 'kube-apiserver', to)));
  return [...new Set(hops.map(({ to }) => minorOf(to)))];
}

export function removedApis(minors: number[]): RemovedApi[] {
  return minors.flatMap((minor) => {
    const { apis, abandonedApis } = removalsIn(minor);
    return [...apis, ...abandonedApis].map((api) => ({ api, minor, abandoned: abandonedApis.includes(api) }));
  });
}

/** Whether objects found under this API are at risk. A beta API is mostly an old view of objects that live on. */
export function mayStrandObjects({ api, abandoned }: RemovedApi): boolean {
  return abandoned || api.includes('alpha');
}

export function strandedObjects({ api, minor, abandoned }: RemovedApi): Finding {
  const fate = abandoned
    ? 'Delete them first.'
    : "Delete them first or, if they are stored under a later version, take this one out of the API server's runtime-config.";
  return {
    reason: 'RemovedApi',
    message: `The cluster holds objects of ${api}, which is gone in Kubernetes 1.${minor}. ${fate}`,
    commands: [listCommand(api)],
  };
}

/** Bootstrap manifests that no API server would accept after the upgrade. */
export function outdatedManifests(objects: Record<string, unknown>[], removed: RemovedApi[]): Finding[] {
  const types = new Set(objects.map(({ apiVersion, kind }) => `${String(apiVersion)}/${pluralOf(String(kind))}`));
  return removed
    .filter(({ api }) => types.has(api))
    .map(({ api, minor }) => ({
      reason: 'RemovedApiInManifest',
      message: `A bootstrap manifest uses ${api}, which is gone in Kubernetes 1.${minor}.`,
      commands: [listManifestsCommand()],
    }));
}

/** The APIs that an API server's metrics say were called since it started, and that `minor` no longer serves. */
export function deprecatedCalls(metrics: string, minor: number): RemovedApi[] {
  return [...metrics.matchAll(/^apiserver_requested_deprecated_apis\{(.*)\} 1$/gm)].flatMap(([, labels = '']) => {
    const label = (name: string) => new RegExp(`\\b${name}="([^"]*)"`).exec(labels)?.[1] ?? '';
    const removal = Number(label('removed_release').split('.')[1]);
    const api = `${label('group')}/${label('version')}/${label('resource')}`;
    return removal <= minor ? [{ api, minor: removal, abandoned: false }] : [];
  });
}

export function stillCalled({ api, minor }: RemovedApi): Finding {
  return {
    reason: 'DeprecatedApiInUse',
    message: `Some client still calls ${api}, which is gone in Kubernetes 1.${minor}. The audit log names it.`,
    commands: [
      {
        ...kubectl('See what is called', 'get', '--raw', '/metrics'),
        pipeTo: ['grep', 'apiserver_requested_deprecated_apis'],
      },
    ],
  };
}

function hopsOf({ stages }: Plan): KubernetesStage[] {
  return stages.filter((stage) => stage.kind === 'kubernetes');
}

function crosses(node: ObservedNode | undefined, component: Component, to: string): boolean {
  const pod = component === 'kubelet' || component === 'kube-proxy' ? 'kube-apiserver' : component;
  const running = component === 'kubelet' ? node?.kubelet : versionOfImage(node?.pods[pod]?.image ?? '');
  return running === undefined || minorOf(running) < minorOf(to);
}

function pluralOf(kind: string): string {
  return `${kind.toLowerCase().replace(/y$/, 'ie').replace(/s$/, 'se')}s`;
}

function listCommand(api: string): Command {
  const [group, version, resource] = api.split('/');
  return kubectl('See the objects', 'get', `${resource}.${version}.${group}`, '--all-namespaces');
}
