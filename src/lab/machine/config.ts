import { isDeepStrictEqual } from 'node:util';
import semver from 'semver';
import { parseAllDocuments } from 'yaml';
import { z } from 'zod';
import { tagOf, versionOf } from '../images.js';
import { atLeast, defaultEtcd, defaultKubernetes, kubernetesMismatch } from '../releases.js';

export const STATIC_PODS = ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler'] as const;
export const COMPONENTS = [...STATIC_PODS, 'kube-proxy', 'kubelet'] as const;
export type StaticPodName = (typeof STATIC_PODS)[number];
export type Component = (typeof COMPONENTS)[number];

/** Where each component is configured: in a section of the classic document, or from 1.14 in a document of its own. */
export const PLACES = {
  'kube-apiserver': { path: ['cluster', 'apiServer'], kind: 'KubeAPIServerConfig' },
  'kube-controller-manager': { path: ['cluster', 'controllerManager'], kind: 'KubeControllerManagerConfig' },
  'kube-scheduler': { path: ['cluster', 'scheduler'], kind: 'KubeSchedulerConfig' },
  'kube-proxy': { path: ['cluster', 'proxy'], kind: 'KubeProxyConfig' },
  kubelet: { path: ['machine', 'kubelet'], kind: 'KubeletConfig' },
} as const;

const KINDS_SINCE_1_14: string[] = [
  ...Object.values(PLACES).map(({ kind }) => kind),
  'UnattendedInstallConfig',
  'KubeNodeConfig',
];

const CONTROL_PLANE = 'node-role.kubernetes.io/control-plane';

export function stockImage(component: Component, version: string): string {
  return `${component === 'kubelet' ? 'ghcr.io/siderolabs' : 'registry.k8s.io'}/${component}:${version}`;
}

const text = z.union([z.string(), z.number(), z.boolean()]).transform(String);
const mapping = z.record(z.string(), z.unknown());
const section = z.object({
  image: z.string().optional(),
  disabled: z.boolean().optional(),
  enabled: z.boolean().optional(),
  extraArgs: z.record(z.string(), z.union([text, z.array(text)])).nullish(),
  extraConfig: mapping.nullish(),
  config: mapping.nullish(),
  startupProbes: z.boolean().optional(),
  admissionControl: z.unknown().optional(),
  auditPolicy: z.unknown().optional(),
  authorizationConfig: z.unknown().optional(),
});

const strings = z.record(z.string(), text).nullish();
const nodeDocument = z.object({ labels: strings, annotations: strings, taints: strings });

function unread(keys: string): Record<string, z.ZodOptional<z.ZodUnknown>> {
  return Object.fromEntries(keys.split(/\s+/).map((key) => [key, z.unknown().optional()]));
}

const install = z.strictObject({
  ...unread('image extensions bootloader wipe legacyBIOSSupport'),
  disk: z.string().nullish(),
  diskSelector: mapping.nullish(),
  extraKernelArgs: z.array(text).nullish(),
  grubUseUKICmdline: z.boolean().nullish(),
});

const authority = z.object({ key: z.string().nullish() });

const classicSchema = z.strictObject({
  debug: z.unknown().optional(),
  persist: z.boolean().nullish(),
  version: z.literal('v1alpha1'),
  machine: z.strictObject({
    ...unread(`token acceptedCAs certSANs pods network disks files env time sysctls sysfs registries
      systemDiskEncryption udev logging kernel seccompProfiles baseRuntimeSpecOverrides`),
    type: z.enum(['init', 'controlplane', 'worker']),
    kubelet: section.nullish(),
    install: install.nullish(),
    ca: authority.nullish(),
    features: mapping.nullish(),
    controlPlane: z.object({ controllerManager: section.optional(), scheduler: section.optional() }).nullish(),
    nodeLabels: strings,
    nodeAnnotations: strings,
    nodeTaints: z.unknown().optional(),
  }),
  cluster: z.strictObject({
    ...unread(`id secret clusterName network token aescbcEncryptionSecret secretboxEncryptionSecret
      acceptedCAs aggregatorCA serviceAccount discovery externalCloudProvider extraManifests extraManifestHeaders
      adminKubeconfig allowSchedulingOnMasters`),
    ca: authority.nullish(),
    controlPlane: z.object({ endpoint: z.string().nullish() }).nullish(),
    apiServer: section.nullish(),
    controllerManager: section.nullish(),
    scheduler: section.nullish(),
    proxy: section.nullish(),
    coreDNS: section.nullish(),
    etcd: z.object({ image: z.string().nullish() }).nullish(),
    inlineManifests: z.array(z.object({ name: z.string(), contents: z.string() })).nullish(),
    allowSchedulingOnControlPlanes: z.boolean().nullish(),
  }),
});

const documentSchema = z.looseObject({ kind: z.string().optional() });

const NEEDS_REBOOT = ['type', 'token', 'disks', 'files', 'env', 'systemDiskEncryption', 'udev'];
const FEATURES_NEEDING_REBOOT = ['rbac', 'stableHostname', 'apidCheckExtKeyUsage', 'diskQuotaSupport'];

export class InvalidConfig extends Error {}

export interface ComponentSettings {
  enabled: boolean;
  image: string;
  extraArgs: Record<string, string | string[]>;
  config: Record<string, unknown>;
  hasProbes: boolean;
}

export interface NodeSettings {
  labels: Record<string, string>;
  annotations: Record<string, string>;
  taints: { key: string; value?: string; effect: string }[];
}

function parsed<T>(schema: z.ZodType<T>, value: unknown): T {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const problems = result.error.issues.map(({ path, message }) => `${path.join('.')}: ${message}`);
  throw new InvalidConfig(`error decoding document: ${problems.join('; ')}`);
}

/** Talos writes a taint as `effect` or `value:effect`. */
function taint([key, setting]: [string, string]): NodeSettings['taints'][number] {
  const [value = '', effect] = setting.split(':');
  return effect === undefined ? { key, effect: value } : { key, value, effect };
}

/** A machine config: the bytes as they were submitted, and what the lab reads in them. */
export class MachineConfig {
  readonly classic: z.infer<typeof classicSchema>;
  readonly #nodeDocument: z.infer<typeof nodeDocument> | undefined;
  readonly #documents: z.infer<typeof documentSchema>[];

  constructor(readonly text: string) {
    this.#documents = parseAllDocuments(text, { merge: true }).flatMap((document) => {
      if (document.errors[0]) throw new InvalidConfig(`decode error: ${document.errors[0].message}`);
      const value: unknown = document.toJS();
      return value === null ? [] : [parsed(documentSchema, value)];
    });
    const [classic, second] = this.#documents.filter(({ kind }) => kind === undefined);
    if (!classic) throw new InvalidConfig("the applied machine configuration doesn't contain v1alpha1 config");
    if (second) throw new InvalidConfig('duplicate v1alpha1.Config');
    this.classic = parsed(classicSchema, classic);
    const node = this.#documents.find(({ kind }) => kind === 'KubeNodeConfig');
    this.#nodeDocument = node && parsed(nodeDocument, node);
  }

  get extraKernelArgs(): string[] {
    return (this.classic.machine.install?.extraKernelArgs ?? []).flatMap((entry) => entry.match(/\S+/g) ?? []);
  }

  /** Whether GRUB takes the kernel's command line from the image, as sd-boot always does. */
  get usesImageCommandLine(): boolean {
    return this.has('UnattendedInstallConfig') || this.classic.machine.install?.grubUseUKICmdline === true;
  }

  has(kind: string): boolean {
    return this.#documents.some((document) => document.kind === kind);
  }

  /** As etcd reports it, with no `v`. */
  etcdVersion(talos: string): string {
    return semver.coerce(tagOf(this.classic.cluster.etcd?.image ?? ''))?.version ?? defaultEtcd(talos);
  }

  /** Without an image key a component runs the Kubernetes built into this Talos, so an OS upgrade moves it. */
  settings(component: Component, talos: string): ComponentSettings {
    const own = this.#ownDocument(component) ?? this.#classicSection(component);
    return {
      enabled: own?.enabled ?? !(own?.disabled ?? this.#classicSwitch(component)?.disabled),
      image: own?.image || stockImage(component, defaultKubernetes(talos)),
      extraArgs: own?.extraArgs ?? {},
      config: own?.extraConfig ?? own?.config ?? {},
      hasProbes: component !== 'kube-apiserver' || (this.has(PLACES[component].kind) && own?.startupProbes !== false),
    };
  }

  /** The API server's admission, audit and authorization files. */
  get apiServerFiles(): unknown[] {
    const { admissionControl, auditPolicy, authorizationConfig } = this.classic.cluster.apiServer ?? {};
    return [admissionControl, auditPolicy, authorizationConfig];
  }

  /** The classic config implies a control plane's label and taint. A `KubeNodeConfig` has only what it lists. */
  get node(): NodeSettings {
    if (this.#nodeDocument) {
      const { labels, annotations, taints } = this.#nodeDocument;
      return { labels: labels ?? {}, annotations: annotations ?? {}, taints: Object.entries(taints ?? {}).map(taint) };
    }
    const { machine, cluster } = this.classic;
    const isControlPlane = machine.type !== 'worker';
    return {
      labels: { ...machine.nodeLabels, ...(isControlPlane && { [CONTROL_PLANE]: '' }) },
      annotations: machine.nodeAnnotations ?? {},
      taints: isControlPlane && !cluster.allowSchedulingOnControlPlanes ? [taint([CONTROL_PLANE, 'NoSchedule'])] : [],
    };
  }

  /** Throws unless this release of Talos can load the config. */
  checkLoadsOn(talos: string): void {
    const unknown = this.#documents.find(({ kind = '' }) => KINDS_SINCE_1_14.includes(kind));
    if (unknown && !atLeast(talos, '1.14.0')) throw new InvalidConfig(`"${unknown.kind}" "v1alpha1": not registered`);
    for (const component of COMPONENTS) {
      const own = this.#ownDocument(component);
      if (!own) continue;
      const { path, kind } = PLACES[component];
      if (this.#classicSection(component) ?? this.#classicSwitch(component)) {
        const clash =
          component === 'kube-proxy' ? `can't be used with ${kind} document` : 'is already set in v1alpha1 config';
        throw new InvalidConfig(`.${path.join('.')} ${clash}`);
      }
      if (!own.image && own.enabled !== false) throw new InvalidConfig(`${kind}: image is required`);
    }
  }

  /** Throws unless this release of Talos supports the Kubernetes images. */
  checkImagesFor(talos: string): void {
    const controlPlane: Component[] = this.classic.machine.type === 'worker' ? [] : [...STATIC_PODS];
    const proxy: Component[] = this.#ownDocument('kube-proxy') ? ['kube-proxy'] : [];
    for (const component of ['kubelet' as const, ...controlPlane, ...proxy]) {
      const { image } = this.settings(component, talos);
      const version = versionOf(image);
      const problem = version ? kubernetesMismatch(talos, version) : `invalid image reference: "${image}"`;
      if (problem) throw new InvalidConfig(`${component} image is not valid: ${problem}`);
    }
  }

  needsRebootAfter(active: MachineConfig): boolean {
    const fixedAtBoot = ({ classic: { machine } }: MachineConfig) => {
      const keys: Record<string, unknown> = machine;
      return [NEEDS_REBOOT.map((key) => keys[key]), FEATURES_NEEDING_REBOOT.map((key) => machine.features?.[key])];
    };
    return !isDeepStrictEqual(fixedAtBoot(this), fixedAtBoot(active));
  }

  #ownDocument(component: Component) {
    const document = this.#documents.find(({ kind }) => kind === PLACES[component].kind);
    return document && parsed(section, document);
  }

  #classicSection(component: Component) {
    const { path } = PLACES[component];
    return path[0] === 'machine' ? this.classic.machine.kubelet : this.classic.cluster[path[1]];
  }

  #classicSwitch(component: Component) {
    const [, key] = PLACES[component].path;
    return key === 'controllerManager' || key === 'scheduler' ? this.classic.machine.controlPlane?.[key] : undefined;
  }
}

export function asFlags(args: ComponentSettings['extraArgs']): string[] {
  return Object.entries(args)
    .flatMap(([flag, values]) => [values].flat().map((value) => `--${flag}=${value}`))
    .sort();
}
