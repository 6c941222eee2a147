import { setTimeout as sleep } from 'node:timers/promises';
import type { DescMessage, MessageInitShape, MessageShape } from '@bufbuild/protobuf';
import { MachineService } from '../gen/machine/machine_pb.js';
import { type CallOptions, call, collect, type Method } from './call.js';
import type { Endpoint } from './endpoint.js';
import { type Callee, isUnreachable } from './errors.js';

const PROBE_EVERY_MS = 2_000;
const PROBE_DEADLINE_MS = 15_000;

/**
 * Makes a call that may say nothing for minutes, and gives it up as soon as the way to its node is lost. Pings cannot
 * show that: they stop at the endpoint, and apid hangs up on a client that sends many.
 */
export async function* watchedCall<I extends DescMessage, O extends DescMessage>(
  endpoint: Endpoint,
  method: Method<I, O>,
  request: MessageInitShape<I>,
  options: CallOptions,
): AsyncGenerator<MessageShape<O>> {
  const over = new AbortController();
  const signal = options.signal ? AbortSignal.any([options.signal, over.signal]) : over.signal;
  void untilLost(endpoint, options.callee, over.signal).then(() => over.abort());
  try {
    yield* call(endpoint, method, request, { ...options, signal });
  } finally {
    over.abort();
  }
}

/** Returns when the node does not answer through this endpoint, or at `signal`. */
async function untilLost(endpoint: Endpoint, callee: Callee, signal: AbortSignal): Promise<void> {
  for (;;) {
    try {
      await sleep(PROBE_EVERY_MS, undefined, { signal });
      const deadline = Date.now() + PROBE_DEADLINE_MS;
      await collect(call(endpoint, MachineService.method.version, {}, { callee, deadline, signal }));
    } catch (error) {
      if (signal.aborted || isUnreachable(error)) return;
    }
  }
}
