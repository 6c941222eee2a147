import type { Plan, PlanLimits, Stage } from '../../../../src/api/plan.js';
import { retagImage } from '../../../../src/domain/installer/image-reference.js';
import { type Observation, type ObservedNode, STATIC_PODS } from '../../../../src/domain/observation.js';
import { plan } from '../../../../src/domain/planner/plan.js';
import { parseRequest, type RequestInput } from '../../../../src/domain/request/request.js';

export interface NodeSpec extends Partial<ObservedNode> {
  kubernetes?: string;
  down?: boolean;
  system?: Partial<NonNullable<ObservedNode['machine']>>;
}

/** A node as it would be observed. Names that start with `cp` are control planes. */
export function node(name: string, spec: NodeSpec = {}): ObservedNode {
  const { talos = 'v1.12.6', kubernetes = 'v1.33.4', kubelet = kubernetes, down, system, ...rest } = spec;
  const isControlPlane = name.startsWith('cp');
  const on = (image: string) => ({ image, disabled: false });
  const official = (component: string) => `registry.k8s.io/${component}:${kubernetes}`;
  const machine = {
    platform: 'metal',
    bootloader: 'grub',
    secureBoot: false,
    kernelArgs: { source: 'config', configured: [], inEffect: [] },
    extensions: [],
    hasKernelModules: false,
    readiness: { stage: 'running', unmet: [] },
    installSection: 'whole',
    exposedTo: [],
    // Its machine config sets them, unless `system` says otherwise.
    annotations: rest.annotations,
    images: {
      'kube-apiserver': on(official('kube-apiserver')),
      'kube-controller-manager': on(official('kube-controller-manager')),
      'kube-scheduler': on(official('kube-scheduler')),
      'kube-proxy': on(official('kube-proxy')),
      kubelet: on(`ghcr.io/siderolabs/kubelet:${kubelet}`),
      installer: on(`ghcr.io/siderolabs/installer:${talos}`),
    },
    ...system,
  };
  const pods = STATIC_PODS.map((component) => [component, { image: official(component), ready: true }]);
  return {
    name,
    role: isControlPlane ? 'controlplane' : 'worker',
    address: `${name}.test`,
    createdAt: '2026-01-01T00:00:00Z',
    labels: {},
    annotations: {},
    ready: !down,
    talos,
    kubelet,
    pods: isControlPlane ? Object.fromEntries(pods) : {},
    ...(down ? { unread: { reason: 'Unreachable', message: `Cannot reach ${name}.` } } : { machine }),
    ...rest,
  };
}

/** `shared` applies to every node, and `specs` to each by name. */
export function cluster(specs: Record<string, NodeSpec>, shared: NodeSpec = {}): Observation {
  const nodes = Object.entries(specs).map(([name, spec]) => node(name, { ...shared, ...spec }));
  const proxyImage = `registry.k8s.io/kube-proxy:${shared.kubernetes ?? 'v1.33.4'}`;
  return { cluster: 'test', clusterId: 'id', nodes, proxyImage };
}

export function request(input: RequestInput) {
  const parsed = parseRequest(input);
  if (!parsed.ok) throw new Error(parsed.problems.map(({ message }) => message).join('\n'));
  return parsed.request;
}

export function planFor(observation: Observation, input: RequestInput, limits: Partial<PlanLimits> = {}): Plan {
  return plan(observation, request(input), { skipped: [], ...limits });
}

/** Each stage as `talos v1.13.9: cp-1 w-1`. */
export function path({ stages }: Plan): string[] {
  return stages.map(({ kind, to, nodes }) => `${kind} ${to}: ${nodes.map(({ name }) => name).join(' ')}`.trim());
}

/** The cluster as a stage leaves it. */
export function after(before: Observation, stage: Stage): Observation {
  const observation = structuredClone(before);
  for (const step of stage.nodes) {
    const changed = observation.nodes.find(({ name }) => name === step.name);
    if (!changed?.machine) throw new Error(`${step.name} cannot be reached`);
    const { machine } = changed;
    if ('version' in step) {
      changed.talos = step.version;
      machine.schematic = /\/([0-9a-f]{64}):/.exec(step.image ?? '')?.[1];
      machine.images.installer.image = step.image;
      continue;
    }
    for (const [component, image] of Object.entries(step.images)) {
      machine.images[component].image = image;
      if (component === 'kubelet') changed.kubelet = stage.to;
      else if (component !== 'kube-proxy') changed.pods[component] = { image, ready: true };
    }
  }
  if (stage.kind === 'kubernetes' && stage.manifests) {
    const source = observation.nodes.find(({ role }) => role === 'controlplane');
    observation.proxyImage &&=
      source?.machine?.images['kube-proxy'].image ?? retagImage(observation.proxyImage, stage.to);
  }
  return observation;
}
