import { parseAllDocuments } from 'yaml';
import { z } from 'zod';
import type { Component } from '../plan.js';

/** The names of what a machine config adds to a component's command line. Values may be secret, so none is kept. */
export interface ComponentArguments {
  component: Component;
  flags: string[];
  featureGates: string[];
  admissionPlugins: string[];
}

export type Arguments = ComponentArguments[];

const mapping = z.record(z.string(), z.unknown()).catch({});
const gated = z.object({ featureGates: mapping }).optional().catch(undefined);
const section = z.object({ extraArgs: mapping, extraConfig: gated, config: gated });
const optional = section.optional().catch(undefined);

const classic = z.object({
  machine: z.object({ kubelet: optional }).optional().catch(undefined),
  cluster: z
    .object({ apiServer: optional, controllerManager: optional, scheduler: optional, proxy: optional })
    .optional()
    .catch(undefined),
});

const KINDS = new Map<unknown, Component>([
  ['KubeAPIServerConfig', 'kube-apiserver'],
  ['KubeControllerManagerConfig', 'kube-controller-manager'],
  ['KubeSchedulerConfig', 'kube-scheduler'],
  ['KubeProxyConfig', 'kube-proxy'],
  ['KubeletConfig', 'kubelet'],
]);

/** Reads the config and not the rendered pods, because Talos adapts its own flags to each Kubernetes version. */
export function readArguments(config: string): Arguments {
  if (!/^[^#\n]*(extraArgs|featureGates)/m.test(config)) return [];
  return parseAllDocuments(config, { merge: true, prettyErrors: false, logLevel: 'silent' }).flatMap((document) => {
    const data = mapping.parse(document.errors.length === 0 ? document.toJS() : {});
    const component = KINDS.get(data.kind);
    if (component) return argumentsOf(component, section.parse(data));
    const { machine, cluster } = classic.parse(data);
    return [
      ...argumentsOf('kube-apiserver', cluster?.apiServer),
      ...argumentsOf('kube-controller-manager', cluster?.controllerManager),
      ...argumentsOf('kube-scheduler', cluster?.scheduler),
      ...argumentsOf('kube-proxy', cluster?.proxy),
      ...argumentsOf('kubelet', machine?.kubelet),
    ];
  });
}

function argumentsOf(component: Component, given: z.infer<typeof optional>): Arguments {
  if (!given) return [];
  const { extraArgs, extraConfig, config } = given;
  // A flag's value is text with commas in it, or from Talos 1.13 on, a list of those.
  const namesIn = (flag: string) =>
    [extraArgs[flag]]
      .flat()
      .flatMap((value) => (typeof value === 'string' ? value.split(',') : []))
      .map((item) => item.replace(/=.*/, '').trim());
  return [
    {
      component,
      flags: Object.keys(extraArgs),
      featureGates: [...namesIn('feature-gates'), ...Object.keys((extraConfig ?? config)?.featureGates ?? {})],
      admissionPlugins: [...namesIn('enable-admission-plugins'), ...namesIn('disable-admission-plugins')],
    },
  ];
}
