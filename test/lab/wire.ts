import { readFileSync } from 'node:fs';
import { create, type DescMethod, fromBinary, toBinary } from '@bufbuild/protobuf';
import { Client, credentials, Metadata } from '@grpc/grpc-js';
import { parse } from 'yaml';
import { ContainerDriver, ContainerdNamespace } from '../../src/gen/common/common_pb.js';
import { State } from '../../src/gen/cosi/state_pb.js';
import { ImageService } from '../../src/gen/machine/image_pb.js';
import { LifecycleService } from '../../src/gen/machine/lifecycle_pb.js';
import { MachineService } from '../../src/gen/machine/machine_pb.js';
import type { Lab } from '../../src/lab/index.js';

export const IN_MEMORY = { driver: ContainerDriver.CONTAINERD, namespace: ContainerdNamespace.NS_SYSTEM };
export const ON_DISK = { driver: ContainerDriver.CRI, namespace: ContainerdNamespace.NS_SYSTEM };

export const stock = (version: string) => `ghcr.io/siderolabs/installer:${version}`;

interface Options {
  talosconfig?: string;
  /** The node to dial. Default: the talosconfig's first endpoint. */
  endpoint?: string;
  deadlineMs?: number;
}

/** Bare calls to one lab node, for what talosctl 1.12 cannot send. It is not the product's client, on purpose. */
export function wire(
  lab: Lab,
  node: string,
  { talosconfig = lab.talosconfig, endpoint, deadlineMs = 30_000 }: Options = {},
) {
  const config = parse(readFileSync(talosconfig, 'utf8'));
  const { ca, crt, key, endpoints } = config.contexts[config.context];
  const pem = (encoded: string) => Buffer.from(Buffer.from(encoded, 'base64').toString().replaceAll('ED25519 ', ''));
  const tls = credentials.createSsl(pem(ca), pem(key), pem(crt), { checkServerIdentity: () => undefined });
  const target = `${endpoint ? lab.node(endpoint).address : endpoints[0]}:50000`;

  async function call(method: DescMethod, request: object = {}) {
    const client = new Client(target, tls, {
      'grpc.ssl_target_name_override': 'talos',
      'grpc.use_local_subchannel_pool': 1,
      'grpc.enable_http_proxy': 0,
    });
    const metadata = new Metadata();
    metadata.set('node', lab.node(node).address);
    const stream = client.makeServerStreamRequest(
      `/${method.parent.typeName}/${method.name}`,
      (message: object) => Buffer.from(toBinary(method.input, create(method.input, message))),
      (bytes) => fromBinary(method.output, bytes),
      request,
      metadata,
      { deadline: Date.now() + deadlineMs },
    );
    return stream.toArray().finally(() => client.close());
  }

  const { method } = MachineService;
  return {
    call,
    version: async () => (await call(method.version))[0].messages[0].version.tag,
    reboot: () => call(method.reboot),
    upgrade: (image: string, options = {}) => call(method.upgrade, { image, ...options }),
    apply: (config: string, mode: number, options = {}) =>
      call(method.applyConfiguration, { data: Buffer.from(config), mode, ...options }),
    pull: async (imageRef: string, containerd = IN_MEMORY) =>
      (await call(ImageService.method.pull, { containerd, imageRef })).at(-1).response.value,
    /** The installer's exit code. */
    install: async (imageName: string, containerd = IN_MEMORY) =>
      (await call(LifecycleService.method.upgrade, { containerd, source: { imageName } })).at(-1).progress.response
        .value,
    async log(tailLines = -1) {
      const chunks = await call(method.logs, { namespace: 'system', id: 'machined', tailLines });
      return Buffer.concat(chunks.map(({ bytes }) => bytes)).toString();
    },
    async containerLog(id: string, tailLines = -1) {
      const chunks = await call(method.logs, { namespace: 'k8s.io', driver: ContainerDriver.CRI, id, tailLines });
      return Buffer.concat(chunks.map(({ bytes }) => bytes)).toString();
    },
    async read(path: string) {
      return Buffer.concat((await call(method.read, { path })).map(({ bytes }) => bytes)).toString();
    },
    async resource(namespace: string, type: string, id: string) {
      return parse((await call(State.method.get, { namespace, type, id }))[0].resource.spec.yamlSpec);
    },
    status() {
      return this.resource('runtime', 'MachineStatuses.runtime.talos.dev', 'machine');
    },
  };
}
