import { type DescMessage, fromBinary, type MessageInitShape, type MessageShape } from '@bufbuild/protobuf';
import { status } from '@grpc/grpc-js';
import { parseTarGzip } from 'nanotar';
import { Trouble } from '../api/finding.js';
import { talosctl } from '../domain/commands.js';
import { ContainerDriver } from '../gen/common/common_pb.js';
import { type Resource, State } from '../gen/cosi/state_pb.js';
import { ApplyConfigurationRequest_Mode, MachineService } from '../gen/machine/machine_pb.js';
import { MachineConfigSpecSchema } from '../gen/resource/config_pb.js';
import { type CallOptions, collect, type Method } from './call.js';
import type { TalosConnection } from './connection.js';
import { type Callee, TalosError, TOO_LATE } from './errors.js';
import type { ResourceType } from './resources.js';
import { watchedCall } from './watched-call.js';

const rpc = MachineService.method;

export interface SendOptions extends Omit<CallOptions, 'callee'> {
  /** The call must start by this time, because what it was decided on is stale after it. */
  sendBy?: number;
}

/** One Talos node. Every call has a deadline, and fails with a `Trouble`. */
export class Machine {
  constructor(
    private readonly connection: TalosConnection,
    readonly callee: Callee,
  ) {}

  async version(): Promise<string> {
    return (await this.identify()).version;
  }

  /** The Talos version and the platform, such as `metal`, in one call. */
  async identify(): Promise<{ version: string; platform: string }> {
    const { version, platform } = this.only(await this.read(rpc.version, {}));
    return { version: version?.tag ?? '', platform: platform?.name ?? '' };
  }

  bootId(): Promise<string> {
    return this.file('/proc/sys/kernel/random/boot_id');
  }

  /** When it booted, by our clock. */
  async bootedAt(): Promise<number> {
    const seconds = Number.parseFloat(await this.file('/proc/uptime'));
    if (Number.isNaN(seconds)) throw this.#noReply();
    return Date.now() - seconds * 1000;
  }

  /** The text of a small file that is never empty. */
  async file(path: string): Promise<string> {
    const text = joinData(await this.read(rpc.read, { path }))
      .toString()
      .trim();
    // A stream can end OK although cut short, and an empty boot ID would pass for a new boot.
    if (!text) throw this.#noReply();
    return text;
  }

  /** A system service's log, since this boot at most. -1 lines is all of it. */
  async log(service: string, tailLines = -1): Promise<string> {
    return joinData(await this.read(rpc.logs, { namespace: 'system', id: service, tailLines })).toString();
  }

  /** What last happened to a system service, in Talos' words. */
  async lastEvent(service: string): Promise<string | undefined> {
    const { services } = this.only(await this.read(rpc.serviceList, {}));
    return services.find(({ id }) => id === service)?.events?.events.at(-1)?.msg;
  }

  /** The end of a Kubernetes container's log. Its ID is `namespace/pod:container:` and the start of the CRI's ID. */
  async containerLog(id: string, tailLines: number): Promise<string> {
    const request = { namespace: 'k8s.io', driver: ContainerDriver.CRI, id, tailLines };
    const file = joinData(await this.read(rpc.logs, request)).toString();
    return file.replace(/^\S+ std(out|err) [FP] /gm, '');
  }

  /** The start of the CRI's ID of each Kubernetes container that is running. */
  async runningContainers(): Promise<string[]> {
    const request = { namespace: 'k8s.io', driver: ContainerDriver.CRI };
    const { containers } = this.only(await this.read(rpc.containers, request));
    return containers.flatMap(({ id, status }) => (status === 'CONTAINER_RUNNING' && id.split(':')[2]) || []);
  }

  /** An administrator's kubeconfig. Control planes only. */
  async kubeconfig(): Promise<string> {
    const [file] = await parseTarGzip(joinData(await this.read(rpc.kubeconfig, {})));
    if (!file) throw this.#noReply();
    return file.text;
  }

  async get<T>(kind: ResourceType<T>, id: string): Promise<T | undefined> {
    const resource = await this.#get(kind.namespace, kind.type, id);
    return resource && this.#decode(kind, resource);
  }

  async list<T>(kind: ResourceType<T>): Promise<{ id: string; spec: T }[]> {
    const replies = await this.read(State.method.list, { namespace: kind.namespace, type: kind.type });
    return replies.flatMap(({ resource }) =>
      resource ? [{ id: resource.metadata?.id ?? '', spec: this.#decode(kind, resource) }] : [],
    );
  }

  /** The active (`v1alpha1`) or the saved (`persistent`) machine config. It holds keys: never log or return it. */
  async config(id: 'v1alpha1' | 'persistent'): Promise<{ text: string; version: number } | undefined> {
    const resource = await this.#get('config', 'MachineConfigs.config.talos.dev', id);
    if (!resource?.spec) return undefined;
    const { yamlMarshalled } = fromBinary(MachineConfigSpecSchema, resource.spec.protoSpec);
    return { text: Buffer.from(yamlMarshalled).toString(), version: Number(resource.metadata?.version) };
  }

  /** Replaces the whole machine config. `deadline` is a time, not a duration. */
  async applyConfig(text: string, deadline: number): Promise<void> {
    // Mode 0 is REBOOT, so leaving this out would restart the node.
    const request = { data: Buffer.from(text), mode: ApplyConfigurationRequest_Mode.NO_REBOOT };
    await collect(this.send(rpc.applyConfiguration, request, { deadline }));
  }

  /** Makes a call that changes nothing. It fails over between endpoints. */
  read<I extends DescMessage, O extends DescMessage>(
    method: Method<I, O>,
    request: MessageInitShape<I>,
  ): Promise<MessageShape<O>[]> {
    return this.connection.read(this.callee, method, request);
  }

  /** Makes a call that changes something or takes long. It is sent at most once. */
  async *send<I extends DescMessage, O extends DescMessage>(
    method: Method<I, O>,
    request: MessageInitShape<I>,
    { sendBy, ...options }: SendOptions,
  ): AsyncGenerator<MessageShape<O>> {
    const endpoint = await this.connection.route(this.callee);
    if (Date.now() >= (sendBy ?? options.deadline)) {
      throw new TalosError(status.ABORTED, TOO_LATE, method.name, this.callee);
    }
    yield* watchedCall(endpoint, method, request, { ...options, callee: this.callee });
  }

  /** Unwraps a unary reply of the machine service, which holds one message per node. */
  only<T>(replies: { messages: T[] }[]): T {
    const message = replies[0]?.messages[0];
    if (message === undefined) throw this.#noReply();
    return message;
  }

  async #get(namespace: string, type: string, id: string): Promise<Resource | undefined> {
    try {
      return (await this.read(State.method.get, { namespace, type, id }))[0]?.resource;
    } catch (error) {
      if (error instanceof TalosError && error.code === status.NOT_FOUND) return undefined;
      throw error;
    }
  }

  #decode<T>(kind: ResourceType<T>, resource: Resource): T {
    try {
      return kind.decode(resource.spec?.protoSpec ?? new Uint8Array());
    } catch {
      // A parser's own message may quote what it read, which may be secret.
      const { name, address } = this.callee;
      throw new Trouble('needs-person', {
        reason: 'UnexpectedResource',
        message: `${name ?? 'Talos'} returned a ${kind.type} in a form that Belay does not know.`,
        node: name,
        commands: [talosctl('See the resource', address, 'get', kind.type, '-o', 'yaml')],
      });
    }
  }

  #noReply(): TalosError {
    return new TalosError(status.UNAVAILABLE, 'the reply was empty', 'a read', this.callee);
  }
}

function joinData(chunks: { bytes: Uint8Array }[]): Buffer {
  return Buffer.concat(chunks.map(({ bytes }) => bytes));
}
