import { atLeast } from '../releases.js';
import { InvalidConfig, type MachineConfig } from './config.js';

type Classic = MachineConfig['classic'];
type Problem = string | false | undefined;

function installProblems({ machine: { install } }: Classic, talos: string): Problem[] {
  if (!install) return [!atLeast(talos, '1.14.0') && 'install instructions are required in "metal" mode'];
  const hasArgs = (install.extraKernelArgs ?? []).length > 0;
  return [
    !install.disk && !install.diskSelector && 'either install disk or diskSelector should be defined',
    hasArgs &&
      install.grubUseUKICmdline === true &&
      "install.extraKernelArgs and install.grubUseUKICmdline can't be used together",
  ];
}

function workerProblems({ machine, cluster }: Classic): Problem[] {
  const notHere = 'CA key is not allowed on non-controlplane nodes';
  return [
    Boolean(cluster.etcd) && 'etcd config is only allowed on control plane machines',
    Boolean(machine.ca?.key) && `issuing Talos API ${notHere} (.machine.ca)`,
    Boolean(cluster.ca?.key) && `issuing Kubernetes API ${notHere} (.cluster.ca)`,
  ];
}

function generalProblems({ persist, cluster }: Classic, talos: string): Problem[] {
  const names = (cluster.inlineManifests ?? []).map(({ name }) => name);
  const twin = names.find((name, index) => names.indexOf(name) < index);
  // From 1.14 another document may name the endpoint.
  const needsEndpoint = Boolean(cluster.controlPlane) || !atLeast(talos, '1.14.0');
  return [
    needsEndpoint && !cluster.controlPlane?.endpoint && 'cluster controlplane endpoint is required',
    names.some((name) => !name.trim()) && "inline manifest name can't be empty",
    twin !== undefined && `inline manifest name "${twin}" is duplicate`,
    persist === false && '.persist should be enabled',
  ];
}

/** A document of 1.14 may not stand beside the classic keys that it supersedes. */
function conflicts(config: MachineConfig): Problem[] {
  const { machine, cluster } = config.classic;
  const nodeKeys = Object.entries({
    '.cluster.allowSchedulingOnControlPlanes': cluster.allowSchedulingOnControlPlanes,
    '.machine.nodeLabels': machine.nodeLabels,
    '.machine.nodeAnnotations': machine.nodeAnnotations,
    '.machine.nodeTaints': machine.nodeTaints,
  }).flatMap(([key, value]) => (value === undefined || value === null ? [] : key));
  return [
    config.has('KubeNodeConfig') && nodeKeys[0] && `${nodeKeys[0]} is already set in v1alpha1 config`,
    config.has('UnattendedInstallConfig') &&
      Boolean(machine.install) &&
      'UnattendedInstallConfig config is incompatible with v1alpha1 config (.machine.install)',
  ];
}

/** Several errors as Talos prints them, if there are any. */
function listed(problems: Problem[]): string | undefined {
  const found = problems.filter(Boolean);
  if (found.length === 0) return undefined;
  const count = found.length === 1 ? '1 error' : `${found.length} errors`;
  return `${count} occurred:\n${found.map((problem) => `\t* ${problem}\n`).join('')}\n`;
}

/**
 * Throws unless this release of Talos accepts the config. Only an installer on metal `requiresInstall`: a machine
 * that is installed boots with, and lets anyone apply, an install section that its next installer will refuse.
 */
export function checkConfig(config: MachineConfig, talos: string, { requiresInstall = false } = {}): void {
  const { classic } = config;
  config.checkLoadsOn(talos);
  if (classic.machine.install?.grubUseUKICmdline !== undefined && !atLeast(talos, '1.12.0')) {
    throw new InvalidConfig('unknown keys found during decoding:\nmachine:\n    install:\n        grubUseUKICmdline');
  }
  const own = listed([
    ...generalProblems(classic, talos),
    ...(requiresInstall ? installProblems(classic, talos) : []),
    ...(classic.machine.type === 'worker' ? workerProblems(classic) : []),
  ]);
  const all = listed([own && `v1alpha1.Config: ${own}`, ...conflicts(config)]);
  if (all) throw new InvalidConfig(all);
}
