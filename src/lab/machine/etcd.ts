import { join } from 'node:path';
import { z } from 'zod';
import { inBackground, messageOf, scope, sleep, within } from '../changes.js';
import { hostPort } from '../host/addresses.js';
import type { Process } from '../host/processes.js';
import type { Machine } from './machine.js';

const PROBE_MS = 25;
const REMOVAL_RETRY_MS = 250;
const PROBE_LIMIT_MS = 1000;

// The JSON gateway writes 64-bit numbers as strings, and leaves out zeros.
const uint64 = z.string().default('0').transform(BigInt);
const urls = z.array(z.string()).default([]);
const flag = z.boolean().default(false);

const statusSchema = z.object({
  header: z.object({ member_id: uint64 }),
  dbSize: uint64,
  dbSizeInUse: uint64,
  leader: uint64,
  raftIndex: uint64,
  raftTerm: uint64,
  raftAppliedIndex: uint64,
  errors: z.array(z.string()).default([]),
  isLearner: flag,
});
const membersSchema = z.object({
  members: z.array(
    z.object({ ID: uint64, name: z.string().default(''), peerURLs: urls, clientURLs: urls, isLearner: flag }),
  ),
});
const alarmsSchema = z.object({
  alarms: z.array(z.object({ memberID: uint64, alarm: z.enum(['NONE', 'NOSPACE', 'CORRUPT']) })).default([]),
});
const chunkSchema = z.object({ result: z.object({ blob: z.string().default('') }) });

/** A control plane's real etcd member. */
export class EtcdMember {
  state: 'stopped' | 'starting' | 'joined' = 'stopped';
  id: bigint | undefined;
  /** The etcd that this boot of Talos would run. The lab's own program is always the same. */
  version = '';
  /** Keeps the member down, through reboots too. */
  isHeldDown = false;
  readonly url: string;
  readonly peerUrl: string;
  process: Process | undefined;
  #run: AbortController | undefined;

  constructor(private readonly machine: Machine) {
    this.url = `http://${hostPort(machine.address, 2379)}`;
    this.peerUrl = `http://${hostPort(machine.address, 2380)}`;
  }

  get isHealthy(): boolean {
    const members = this.machine.cluster.controlPlanes;
    return (
      this.state === 'joined' && members.filter(({ etcd }) => etcd?.state === 'joined').length > members.length / 2
    );
  }

  /** Talos does not restart etcd for a new config, so only a boot changes its version. */
  adopt(version: string): void {
    if (this.version) this.machine.cluster.referee.etcdBooted(this.machine, this.version, version);
    this.version = version;
  }

  start(): void {
    if (this.isHeldDown || this.state !== 'stopped') return;
    this.#run = scope(this.machine.cluster.signal);
    this.#enter('starting');
    inBackground(this.#join(this.#run.signal));
  }

  /** A clean stop hands over leadership first; a power cut leaves the others to hold an election. */
  async stop(how: 'cleanly' | 'abruptly'): Promise<void> {
    if (this.state !== 'stopped') {
      this.#run?.abort();
      this.machine.cluster.balancer.eject(this.machine.address);
      this.machine.record('etcd-stopped');
      this.#enter('stopped');
    }
    await (how === 'cleanly' ? this.process?.terminate() : this.process?.kill());
  }

  async status(signal: AbortSignal) {
    return statusSchema.parse(JSON.parse(await this.#post('maintenance/status', {}, signal)));
  }

  async members(signal: AbortSignal) {
    return membersSchema.parse(JSON.parse(await this.#post('cluster/member/list', {}, signal))).members;
  }

  async alarms(signal: AbortSignal) {
    return alarmsSchema.parse(JSON.parse(await this.#post('maintenance/alarm', { action: 'GET' }, signal))).alarms;
  }

  async transferLeadership(to: bigint, signal: AbortSignal): Promise<void> {
    await this.#post('maintenance/transfer-leadership', { targetID: String(to) }, signal);
  }

  async removeMember(id: bigint, signal: AbortSignal): Promise<void> {
    for (;;) {
      try {
        await this.#post('cluster/member/remove', { ID: String(id) }, signal);
        return;
      } catch (error) {
        // etcd changes its membership only once the other members have been connected for five seconds.
        if (!messageOf(error).includes('unhealthy cluster')) throw error;
        await sleep(REMOVAL_RETRY_MS, signal);
      }
    }
  }

  async snapshot(signal: AbortSignal): Promise<Buffer> {
    const lines = (await this.#post('maintenance/snapshot', {}, signal)).trim().split('\n');
    return Buffer.concat(lines.map((line) => Buffer.from(chunkSchema.parse(JSON.parse(line)).result.blob, 'base64')));
  }

  /** Returns once a read that needs a majority has succeeded. */
  async quorumRead(signal: AbortSignal): Promise<void> {
    // A read that is sent before there is a leader is not woken by the election, so the first ones are brief.
    for (let limitMs = 50; ; limitMs = Math.min(limitMs + 10, PROBE_LIMIT_MS)) {
      try {
        await within(limitMs, signal, (probe) => this.#post('kv/range', { key: btoa('health') }, probe));
        return;
      } catch {
        await sleep(PROBE_MS, signal);
      }
    }
  }

  async #join(signal: AbortSignal): Promise<void> {
    const { cluster, name, spec } = this.machine;
    await this.process?.exited;
    signal.throwIfAborted();
    const process = cluster.processes.start(`${name}.etcd`, cluster.programs.etcd, {
      name: spec.hostname,
      'data-dir': join(cluster.stateDir, `${name}.etcd`),
      'listen-client-urls': this.url,
      'advertise-client-urls': this.url,
      'listen-peer-urls': this.peerUrl,
      'initial-advertise-peer-urls': this.peerUrl,
      'initial-cluster': cluster.controlPlanes.map((peer) => `${peer.spec.hostname}=${peer.etcd?.peerUrl}`).join(),
      'unsafe-no-fsync': true,
      'heartbeat-interval': 50,
      'election-timeout': 500,
      'pre-vote': true,
    });
    this.process = process;
    inBackground(process.exited.then(() => (signal.aborted ? undefined : this.stop('abruptly'))));
    await this.quorumRead(signal);
    this.id ??= (await this.status(signal)).header.member_id;
    signal.throwIfAborted();
    this.machine.record('etcd-started');
    this.#enter('joined');
  }

  #enter(state: EtcdMember['state']): void {
    this.state = state;
    // Every member's health depends on how many are up.
    for (const peer of this.machine.cluster.controlPlanes) peer.boot?.update();
  }

  async #post(path: string, body: object, signal: AbortSignal): Promise<string> {
    // fetch would leave a listener on a long-lived signal.
    const call = scope(signal);
    try {
      const request = { method: 'POST', body: JSON.stringify(body), signal: call.signal };
      const response = await fetch(`${this.url}/v3/${path}`, request);
      const answer = await response.text();
      if (!response.ok) throw new Error(answer.trim());
      return answer;
    } finally {
      call.abort();
    }
  }
}
