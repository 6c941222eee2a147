import {
  create,
  type DescMessage,
  type DescMethod,
  fromBinary,
  type Message,
  type MessageInitShape,
  type MessageShape,
  toBinary,
} from '@bufbuild/protobuf';
import { status } from '@grpc/grpc-js';
import { isAbort, messageOf } from '../changes.js';
import type { Boot } from '../machine/boot.js';
import type { Machine } from '../machine/machine.js';
import type { TalosRole } from '../secrets.js';

export const ADMINS: TalosRole[] = ['os:admin'];
export const OPERATORS: TalosRole[] = [...ADMINS, 'os:operator'];
export const READERS: TalosRole[] = [...OPERATORS, 'os:reader'];

/** A failure with a gRPC status. Any other error reaches the caller as UNKNOWN, as Go's do. */
export class RpcError extends Error {
  constructor(
    readonly code: status,
    message: string,
  ) {
    super(message);
  }
}

/** A status code as Go spells it. */
export function codeName(code: status): string {
  if (code === status.CANCELLED) return 'Canceled';
  return status[code].toLowerCase().replace(/(?:^|_)(.)/g, (_, initial: string) => initial.toUpperCase());
}

/** An error as Go prints it. */
export function goError(error: unknown): string {
  if (error instanceof RpcError) return `rpc error: code = ${codeName(error.code)} desc = ${error.message}`;
  return isAbort(error) ? 'context canceled' : messageOf(error);
}

export interface Call {
  machine: Machine;
  boot: Boot;
  roles: string[];
  /** Ends when the caller goes away, or the machine does. */
  signal: AbortSignal;
}

interface Access {
  roles: TalosRole[];
  /** The first release of Talos that has the method. */
  since?: string;
}

export interface Method extends Access {
  desc: DescMethod;
  decode(request: Uint8Array): Message;
  serve(request: Uint8Array, call: Call, send: (reply: Uint8Array) => void): Promise<void>;
}

type Typed<I, O> = DescMethod & { input: I; output: O };

export function streaming<I extends DescMessage, O extends DescMessage>(
  desc: Typed<I, O>,
  access: Access,
  handle: (request: MessageShape<I>, call: Call, send: (reply: MessageInitShape<O>) => void) => void | Promise<void>,
): Method {
  const input: I = desc.input;
  const output: O = desc.output;
  const decode = (request: Uint8Array) => fromBinary(input, request);
  return {
    ...access,
    desc,
    decode,
    serve: async (request, call, send) =>
      handle(decode(request), call, (reply) => send(toBinary(output, create(output, reply)))),
  };
}

export function unary<I extends DescMessage, O extends DescMessage>(
  desc: Typed<I, O>,
  access: Access,
  handle: (request: MessageShape<I>, call: Call) => MessageInitShape<O> | Promise<MessageInitShape<O>>,
): Method {
  return streaming<I, O>(desc, access, async (request, call, send) => send(await handle(request, call)));
}
