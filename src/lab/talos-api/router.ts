import { create, toBinary } from '@bufbuild/protobuf';
import { BinaryReader, BinaryWriter, WireType } from '@bufbuild/protobuf/wire';
import { status } from '@grpc/grpc-js';
import { MetadataSchema } from '../../gen/common/common_pb.js';
import { aborted, messageOf, scope } from '../changes.js';
import type { Boot } from '../machine/boot.js';
import type { Machine } from '../machine/machine.js';
import type { Hook, TalosCall } from './interceptors.js';
import { codeName, type Method, RpcError } from './method.js';
import { withRequestLog } from './request-log.js';

type Send = (reply: Uint8Array) => void;

interface Incoming {
  method: Method;
  endpoint: Machine;
  request: Uint8Array;
  node: string[];
  nodes: string[];
  roles: string[];
  signal: AbortSignal;
  send: Send;
  disconnect: () => void;
}

/** These never end by themselves, so their replies cannot wait for an `after` hook. */
const ENDLESS = ['Events', 'Watch'];

function unreachable(target: string, why: string): RpcError {
  const cause = `transport: Error while dialing: dial tcp ${target}:50000: ${why}`;
  return new RpcError(status.UNAVAILABLE, `connection error: desc = "${cause}"`);
}

async function consult(hooks: (Hook | undefined)[], call: TalosCall): Promise<void> {
  for (const hook of hooks) {
    const verdict = await hook?.(call);
    if (verdict === 'drop')
      throw new RpcError(status.UNAVAILABLE, 'error reading from server: connection reset by peer');
    if (verdict) throw new RpcError(verdict.code, verdict.message);
  }
}

async function execute({ method, request, roles }: Incoming, boot: Boot, signal: AbortSignal, send: Send) {
  const { parent } = method.desc;
  if (method.since && !boot.runs(method.since)) {
    throw new RpcError(status.UNIMPLEMENTED, `unknown service ${parent.typeName}`);
  }
  if (!method.roles.some((role) => roles.includes(role)))
    throw new RpcError(status.PERMISSION_DENIED, 'not authorized');
  await withRequestLog(boot, method, roles, () =>
    method.serve(request, { machine: boot.machine, boot, roles, signal }, send),
  );
}

async function intercepted(incoming: Incoming, boot: Boot, signal: AbortSignal, send: Send): Promise<void> {
  const { method, request, disconnect } = incoming;
  const { machine } = boot;
  const { parent, name } = method.desc;
  const call = { method: `${parent.name}/${name}`, node: machine.name, request: method.decode(request), disconnect };
  const interceptors = machine.cluster.interceptors.admit(call);
  await consult(
    interceptors.map(({ before }) => before),
    call,
  );
  boot.power.signal.throwIfAborted();
  const after = interceptors.flatMap((interceptor) => interceptor.after ?? []);
  if (after.length === 0 || ENDLESS.includes(name)) return execute(incoming, boot, signal, send);

  const held: Uint8Array[] = [];
  const [outcome] = await Promise.allSettled([execute(incoming, boot, signal, (reply) => held.push(reply))]);
  await consult(after, call);
  for (const reply of held) send(reply);
  if (outcome.status === 'rejected') throw outcome.reason;
}

async function forward(incoming: Incoming, target: string, send: Send): Promise<void> {
  const { endpoint, signal } = incoming;
  if (/^[^:]+:\d+$/.test(target)) throw new RpcError(status.INTERNAL, `invalid target "${target}"`);
  const machine = endpoint.cluster.find(target);
  if (!machine) throw unreachable(target, 'connect: no route to host');
  if (machine.apid.relay.isSilent) return aborted(signal);
  const { boot } = machine;
  if (!boot) throw unreachable(target, 'connect: connection refused');

  const call = scope(signal, boot.power.signal);
  let isLost = false;
  try {
    await intercepted(incoming, boot, call.signal, (reply) => {
      isLost ||= machine.apid.relay.isSilent;
      if (!isLost) send(reply);
    });
    if (incoming.method.desc.methodKind !== 'unary') boot.power.signal.throwIfAborted();
  } catch (error) {
    throw boot.power.signal.aborted ? new RpcError(status.UNAVAILABLE, 'error reading from server: EOF') : error;
  } finally {
    call.abort();
    if (isLost || machine.apid.relay.isSilent) await aborted(signal);
  }
}

function asFirstField(bytes: Uint8Array): Uint8Array {
  return new BinaryWriter().tag(1, WireType.LengthDelimited).bytes(bytes).finish();
}

/** With `nodes`, each reply names its node, and a node's failure is one more reply in a call that succeeds. */
async function fanOut(incoming: Incoming, hostname: string): Promise<void> {
  const { method, send } = incoming;
  const isUnary = method.desc.methodKind === 'unary';
  const label = (reply: Uint8Array, failure?: object) => {
    const metadata = toBinary(MetadataSchema, create(MetadataSchema, { hostname, ...failure }));
    const labelled = Buffer.concat([reply, asFirstField(metadata)]);
    send(isUnary ? asFirstField(labelled) : labelled);
  };
  try {
    await forward(incoming, hostname, (reply) => {
      const reader = new BinaryReader(reply);
      if (isUnary) reader.tag();
      label(isUnary ? reader.bytes() : reply);
    });
  } catch (error) {
    const [code, message] = [error instanceof RpcError ? error.code : status.UNKNOWN, messageOf(error)];
    label(new Uint8Array(), {
      error: `rpc error: code = ${codeName(code)} desc = ${message}`,
      status: { code, message },
    });
  }
}

/** Takes a call to the nodes that its metadata names, as apid does. */
export async function route(incoming: Incoming): Promise<void> {
  const { method, endpoint, node, nodes, send } = incoming;
  if (nodes.length === 0 && node.length > 1) {
    throw new RpcError(status.INVALID_ARGUMENT, 'node metadata must be single-valued');
  }
  const targets = nodes.length > 0 ? nodes : node;
  if (!endpoint.etcd && (targets.length > 1 || targets.some((target) => endpoint.cluster.find(target) !== endpoint))) {
    throw new RpcError(status.PERMISSION_DENIED, 'no request forwarding');
  }
  if (!endpoint.etcd || nodes.length === 0) return forward(incoming, targets[0] ?? endpoint.address, send);

  const { parent, name, methodKind } = method.desc;
  if (parent.name !== 'MachineService') {
    throw new RpcError(status.INVALID_ARGUMENT, `one-2-many proxying is not supported for /${parent.typeName}/${name}`);
  }
  // Protobuf messages merge by concatenation, so the nodes' unary replies join into one.
  const parts: Uint8Array[] = [];
  const each = methodKind === 'unary' ? { ...incoming, send: (part: Uint8Array) => void parts.push(part) } : incoming;
  await Promise.all(nodes.map((target) => fanOut(each, target)));
  if (methodKind === 'unary') send(Buffer.concat(parts));
}
