import {
  create,
  type DescMessage,
  type DescMethod,
  fromBinary,
  type MessageInitShape,
  type MessageShape,
  toBinary,
} from '@bufbuild/protobuf';
import { Metadata, type StatusObject, status } from '@grpc/grpc-js';
import type { Endpoint } from './endpoint.js';
import { type Callee, TalosError } from './errors.js';

export type Method<I extends DescMessage, O extends DescMessage> = DescMethod & { input: I; output: O };

export interface CallOptions {
  callee: Callee;
  /** Absolute, so that a process that was frozen past it sends nothing. */
  deadline: number;
  signal?: AbortSignal;
}

/** Makes one call through one endpoint and yields its replies. On the wire, a unary call is a stream of one. */
export async function* call<I extends DescMessage, O extends DescMessage>(
  endpoint: Endpoint,
  method: Method<I, O>,
  request: MessageInitShape<I>,
  { callee, deadline, signal }: CallOptions,
): AsyncGenerator<MessageShape<O>> {
  const metadata = new Metadata();
  // With `nodes`, a failure would hide in an OK reply.
  if (callee.address) metadata.set('node', callee.address);

  const { client } = endpoint;
  const stream = client.makeServerStreamRequest(
    `/${method.parent.typeName}/${method.name}`,
    (message: MessageShape<I>) => Buffer.from(toBinary<I>(method.input, message)),
    (bytes) => bytes,
    create<I>(method.input, request),
    metadata,
    { deadline },
  );
  const cancel = () => stream.cancel();
  signal?.addEventListener('abort', cancel);
  if (signal?.aborted) cancel();
  // Cancelling raises an error on the stream, which may by then have no reader.
  stream.on('error', () => {});

  try {
    for await (const bytes of stream as AsyncIterable<Buffer>) yield fromBinary<O>(method.output, bytes);
  } catch (error) {
    if (!isStatus(error)) throw error;
    // The peer may have rebooted without closing the connection, which would then stay silent for minutes.
    if (error.code === status.DEADLINE_EXCEEDED) endpoint.disconnect(client);
    throw new TalosError(error.code, error.details, method.name, callee);
  } finally {
    signal?.removeEventListener('abort', cancel);
    cancel();
  }
}

export async function collect<T>(replies: AsyncIterable<T>): Promise<T[]> {
  const all: T[] = [];
  for await (const reply of replies) all.push(reply);
  return all;
}

function isStatus(error: unknown): error is StatusObject {
  return error instanceof Error && 'code' in error && 'details' in error;
}
