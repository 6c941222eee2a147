import type { EtcdView } from '../domain/node/etcd.js';
import { parseVersion } from '../domain/versions/version.js';
import { EtcdMemberAlarm_AlarmType } from '../gen/machine/etcd_pb.js';
import { MachineService } from '../gen/machine/machine_pb.js';
import type { Machine } from './machine.js';

const rpc = MachineService.method;
const SNAPSHOT_DEADLINE_MS = 30 * 60_000;

/** What one control plane knows of etcd. */
export async function readEtcd(machine: Machine): Promise<EtcdView> {
  const [statuses, memberLists, alarmLists, serviceLists] = await Promise.all([
    machine.read(rpc.etcdStatus, {}),
    // Without `queryLocal` any member may answer, which says nothing about this one.
    machine.read(rpc.etcdMemberList, { queryLocal: true }),
    machine.read(rpc.etcdAlarmList, {}),
    machine.read(rpc.serviceList, {}),
  ]);
  const status = machine.only(statuses).memberStatus;
  const service = machine.only(serviceLists).services.find(({ id }) => id === 'etcd');
  return {
    memberId: hex(status?.memberId),
    version: parseVersion(status?.protocolVersion ?? ''),
    storageVersion: parseVersion(status?.storageVersion ?? ''),
    leaderId: status?.leader ? hex(status.leader) : undefined,
    appliedIndex: Number(status?.raftAppliedIndex ?? 0),
    learner: status?.isLearner ?? false,
    errors: status?.errors ?? [],
    memberIds: machine.only(memberLists).members.map(({ id }) => hex(id)),
    alarms: machine
      .only(alarmLists)
      .memberAlarms.filter(({ alarm }) => alarm !== EtcdMemberAlarm_AlarmType.NONE)
      .map(({ alarm }) => EtcdMemberAlarm_AlarmType[alarm]),
    serviceHealthy: service?.state === 'Running' && service.health?.healthy === true,
  };
}

/** The hostname and the addresses of each member, as far as this control plane knows. It needs no quorum. */
export async function listEtcdMembers(machine: Machine): Promise<string[][]> {
  const { members } = machine.only(await machine.read(rpc.etcdMemberList, { queryLocal: true }));
  return members.map(({ hostname, peerUrls, clientUrls }) => [
    hostname.toLowerCase(),
    ...[...peerUrls, ...clientUrls].map((url) => url.replace(/^\w+:\/\/\[?|]?:\d+$/g, '')),
  ]);
}

/** The database followed by its SHA-256. The stream can end OK although cut short, so check the hash. */
export async function* streamSnapshot(machine: Machine, signal?: AbortSignal): AsyncGenerator<Uint8Array> {
  const deadline = Date.now() + SNAPSHOT_DEADLINE_MS;
  for await (const { bytes } of machine.send(rpc.etcdSnapshot, {}, { deadline, signal })) yield bytes;
}

function hex(id = 0n): string {
  return id.toString(16).padStart(16, '0');
}
