import type { Finding } from '../../api/finding.js';
import type { Verdict } from '../../api/plan.js';
import { describeNodeCommand, LIST_API_SERVERS, machineStatusCommand } from '../commands.js';
import { type EtcdReading, judgeEtcd } from '../node/etcd.js';
import { faultsOf } from '../node/readiness.js';
import { ghostsAmong, type ObservedNode } from '../observation.js';
import { configuredVersion, markedHop } from '../planner/model.js';

/**
 * Whether the cluster is fit to start on. A control plane that is down refuses the plan, unless an earlier run took it
 * down and left a claim: a new run must be able to adopt that node.
 */
export function judgeHealth(observed: ObservedNode[], etcd: EtcdReading[]): Verdict {
  const ghosts = ghostsAmong(observed);
  const nodes = observed.filter((node) => !ghosts.includes(node));
  const controlPlanes = nodes.filter(({ role }) => role === 'controlplane');
  const unread = controlPlanes.flatMap(unreadControlPlane);
  const faults = [...unread, ...judgeEtcd(etcd).filter((fault) => !unread.some(({ node }) => node === fault.node))];
  const workers = nodes.filter(({ role }) => role === 'worker').flatMap(unreadWorker);
  const warnings = [...workers, ...nodes.flatMap(notReady), ...nodes.flatMap(talosNotReady)];
  return controlPlanes.some(({ claim }) => claim)
    ? { warnings: [...faults, ...warnings] }
    : { problems: faults, warnings };
}

/**
 * Several control planes need two API servers that serve, or the one that does could never be changed. If an earlier
 * run may be the cause, a new one must be able to mend that, and its gates see to the rest.
 */
export function judgeApiServers(controlPlanes: ObservedNode[], serving: ObservedNode[]): Verdict {
  if (controlPlanes.length < 2 || serving.length > 1) return {};
  const silent = controlPlanes.filter((node) => !serving.includes(node)).map(({ name }) => name);
  const message = `No API server is seen to serve on ${silent.join(', ')}, so an upgrade could stop the Kubernetes API. Mend that first.`;
  const findings: Finding[] = [{ reason: 'LastApiServer', message, commands: [LIST_API_SERVERS] }];
  const versions = new Set(controlPlanes.map((node) => configuredVersion(node, 'kube-apiserver')));
  const isHalfDone = versions.size > 1 || markedHop(controlPlanes) || controlPlanes.some(({ claim }) => claim);
  return isHalfDone ? { warnings: findings } : { problems: findings };
}

function unreadControlPlane({ name, unread }: ObservedNode): Finding[] {
  if (!unread) return [];
  // As a problem, `Unreachable` stands for the whole cluster.
  return [{ ...unread, node: name, ...(unread.reason === 'Unreachable' && { reason: 'ControlPlaneUnreachable' }) }];
}

function unreadWorker({ name, unread, talos }: ObservedNode): Finding[] {
  if (!unread || !talos) return [];
  if (unread.reason !== 'Unreachable' && unread.reason !== 'NodeRenamed') return [{ ...unread, node: name }];
  return [{ ...unread, node: name, message: `${unread.message} A run waits for it until it answers or is skipped.` }];
}

function notReady({ name, ready, unread }: ObservedNode): Finding[] {
  if (ready || unread) return [];
  return [
    { reason: 'NodeNotReady', message: `${name} is not Ready.`, node: name, commands: [describeNodeCommand(name)] },
  ];
}

/** Never a problem: it may be a short lapse, and if it is not, a new image may be its cure. */
function talosNotReady({ name, address, machine, ready, claim }: ObservedNode): Finding[] {
  // A Node that is not Ready has a warning of its own, and a claimed one is in the middle of its upgrade.
  const faults =
    machine && !claim ? faultsOf(machine.readiness).filter((fault) => ready || !fault.startsWith('nodeReady')) : [];
  if (faults.length === 0) return [];
  const message = `Talos on ${name} is not ready: ${faults.join('; ')}. It can be upgraded all the same.`;
  return [{ reason: 'TalosNotReady', message, node: name, commands: [machineStatusCommand(address)] }];
}
