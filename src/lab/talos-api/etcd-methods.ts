import { status } from '@grpc/grpc-js';
import { EtcdMemberAlarm_AlarmType } from '../../gen/machine/etcd_pb.js';
import { MachineService } from '../../gen/machine/machine_pb.js';
import { within } from '../changes.js';
import type { Cluster } from '../cluster.js';
import type { EtcdMember } from '../machine/etcd.js';
import type { TalosRole } from '../secrets.js';
import { ADMINS, type Call, OPERATORS, READERS, RpcError, streaming, unary } from './method.js';

const { method } = MachineService;
const OBSERVERS: TalosRole[] = [...READERS, 'os:etcd:backup'];
const QUORUM_READ_LIMIT_MS = 15_000;
const SNAPSHOT_CHUNK = 1024;

const checkingUpgrade = new WeakSet<Cluster>();

/** Talos' etcd client waits for a member that is down, so these calls hang until the caller gives up. */
async function localMember({ machine: { etcd }, boot, signal }: Call, what: string): Promise<EtcdMember> {
  if (!etcd) throw new RpcError(status.UNIMPLEMENTED, `${what} is only available on control plane nodes`);
  await boot.changes.until(() => etcd.state === 'joined', signal);
  return etcd;
}

async function anyMember(call: Call, what: string): Promise<EtcdMember> {
  const { machine } = call;
  const joined = machine.cluster.controlPlanes.find(({ etcd }) => etcd?.state === 'joined')?.etcd;
  return machine.etcd && joined ? joined : localMember(call, what);
}

async function checkMembers({ machine: { cluster }, signal }: Call): Promise<void> {
  const prefix = 'error validating etcd for upgrade';
  if (cluster.controlPlanes.length === 2) {
    throw new Error(`${prefix}: etcd member count(2) is insufficient to maintain quorum if upgrade commences`);
  }
  for (const { etcd } of cluster.controlPlanes) {
    await within(QUORUM_READ_LIMIT_MS, signal, async (limit) => etcd?.quorumRead(limit)).catch(() => {
      const id = etcd?.id?.toString(16);
      const sick = `etcd member ${id} is not healthy; all members must be healthy to perform an upgrade`;
      throw new RpcError(status.DEADLINE_EXCEEDED, `${prefix}: ${sick}: context deadline exceeded`);
    });
  }
}

/** The legacy upgrade's checks. Their mutex ends with them, so it does not keep two upgrades apart. */
export async function checkEtcdForUpgrade(call: Call): Promise<void> {
  const { cluster } = call.machine;
  if (checkingUpgrade.has(cluster))
    throw new Error('failed to acquire upgrade mutex: mutex: Locked by another session');
  checkingUpgrade.add(cluster);
  try {
    await checkMembers(call);
  } finally {
    checkingUpgrade.delete(cluster);
  }
}

export const etcdMethods = [
  unary(method.etcdMemberList, { roles: OBSERVERS }, async ({ queryLocal }, call) => {
    const etcd = await (queryLocal ? localMember : anyMember)(call, 'member list');
    if (!etcd.isHealthy) throw new RpcError(status.UNAVAILABLE, 'etcdserver: no leader');
    const members = (await etcd.members(call.signal)).map(({ ID, name, peerURLs, clientURLs, isLearner }) => ({
      id: ID,
      hostname: name,
      peerUrls: peerURLs,
      clientUrls: clientURLs,
      isLearner,
    }));
    return { messages: [{ members }] };
  }),

  unary(method.etcdStatus, { roles: OBSERVERS }, async (_, call) => {
    const etcd = await localMember(call, 'etcd status');
    const { header, ...rest } = await etcd.status(call.signal);
    const storageVersion = call.boot.runs('1.11.0') ? etcd.version.replace(/\d+$/, '0') : '';
    const memberStatus = { ...rest, memberId: header.member_id, protocolVersion: etcd.version, storageVersion };
    return { messages: [{ memberStatus }] };
  }),

  unary(method.etcdAlarmList, { roles: OBSERVERS }, async (_, call) => {
    const alarms = await (await localMember(call, 'etcd alarm list')).alarms(call.signal);
    const memberAlarms = alarms.map(({ memberID, alarm }) => ({
      memberId: memberID,
      alarm: EtcdMemberAlarm_AlarmType[alarm],
    }));
    return { messages: [{ memberAlarms }] };
  }),

  unary(method.etcdForfeitLeadership, { roles: ADMINS }, async (_, call) => {
    const etcd = await localMember(call, 'etcd forfeit leadership');
    const successor = (await etcd.members(call.signal)).find(({ ID }) => ID !== etcd.id);
    if (!successor) throw new Error('failed to forfeit leadership: cannot forfeit leadership, only one member');
    if ((await etcd.status(call.signal)).leader !== etcd.id) return { messages: [{}] };
    await etcd.transferLeadership(successor.ID, call.signal);
    return { messages: [{ member: successor.name }] };
  }),

  streaming(method.etcdSnapshot, { roles: [...OPERATORS, 'os:etcd:backup'] }, async (_, call, send) => {
    const snapshot = await (await localMember(call, 'etcd snapshot')).snapshot(call.signal);
    for (let at = 0; at < snapshot.length; at += SNAPSHOT_CHUNK)
      send({ bytes: snapshot.subarray(at, at + SNAPSHOT_CHUNK) });
  }),
];
