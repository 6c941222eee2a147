import type { Finding } from '../../api/finding.js';
import type { NodeRef } from '../../api/plan.js';
import { etcdMembersCommand, etcdStatusCommand } from '../commands.js';

/** What one control plane knows of etcd. IDs are 64 bits wide, so they are hex strings. */
export interface EtcdView {
  memberId: string;
  version: string | undefined;
  /** The oldest etcd that can open its data. Talos shows it from 1.11 on. */
  storageVersion: string | undefined;
  leaderId: string | undefined;
  appliedIndex: number;
  learner: boolean;
  errors: string[];
  memberIds: string[];
  alarms: string[];
  serviceHealthy: boolean;
}

export interface EtcdReading {
  node: NodeRef;
  /** Absent when the node or its member did not answer. */
  view?: EtcdView;
}

/** The gap between committed and applied entries at which etcd itself starts to refuse writes. */
const MAX_LAG = 5_000;

/** Why one member is not healthy, or undefined when it is. */
export function memberFault(view: EtcdView | undefined): string | undefined {
  if (!view) return 'does not answer';
  if (view.errors.length > 0) return `reports ${view.errors.join('; ')}`;
  if (view.alarms.length > 0) return `reports the alarm ${view.alarms.join(', ')}`;
  if (view.learner) return 'is still a learner';
  if (!view.leaderId) return 'has no leader';
  return view.serviceHealthy ? undefined : 'is not healthy';
}

/** Everything that is wrong with etcd, given a reading of every control plane. Each finding names the culprit. */
export function judgeEtcd(readings: EtcdReading[]): Finding[] {
  const faults = (faultOf: (view: EtcdView | undefined) => string | undefined) =>
    readings.flatMap(({ node, view }): Finding[] => {
      const fault = faultOf(view);
      if (!fault) return [];
      const commands = [etcdStatusCommand(node.address)];
      return [
        { reason: 'EtcdUnhealthy', message: `The etcd member on ${node.name} ${fault}.`, node: node.name, commands },
      ];
    });

  const unhealthy = faults(memberFault);
  if (unhealthy.length > 0) return unhealthy;
  const views = readings.flatMap(({ view }) => view ?? []);
  return faults((view) => view && disagreement(view, views));
}

function disagreement(view: EtcdView, all: EtcdView[]): string | undefined {
  const present = all.map(({ memberId }) => memberId);
  const stranger = view.memberIds.find((id) => !present.includes(id));
  if (stranger) return `lists the member ${stranger}, which is on no control plane`;
  if (present.some((id) => !view.memberIds.includes(id))) return 'does not list every control plane as a member';
  if (view.leaderId !== all[0]?.leaderId) return 'disagrees about who leads';
  return all.some((other) => other.appliedIndex - view.appliedIndex > MAX_LAG) ? 'is still catching up' : undefined;
}

/** Why no control plane may go down now. One member has no quorum to keep; two lose it, which needs consent. */
export function etcdGate(readings: EtcdReading[], allowQuorumLoss: boolean): Finding[] {
  const faults = judgeEtcd(readings);
  if (faults.length > 0 || readings.length !== 2 || allowQuorumLoss) return faults;
  return [
    {
      reason: 'QuorumLoss',
      message: 'etcd has two members, so it stops while either reboots. Add a third, or allow: [quorum-loss].',
      commands: [etcdMembersCommand(readings[0]?.node.address)],
    },
  ];
}

export function etcdLeader(readings: EtcdReading[]): string | undefined {
  return readings.find(({ view }) => view && view.memberId === view.leaderId)?.node.name;
}
