import { DefaultPayloadConverter, type Payload } from '@temporalio/common';
import type { Unreadable } from '../api/unreadable.js';

/**
 * The SDK fails the workflow task on a payload that it cannot decode, and so on every task after it: one signal from a
 * client that has a codec would stall a run for good. This hands the workflow a value that it can turn down.
 */
class ForgivingConverter extends DefaultPayloadConverter {
  override fromPayload<T>(payload: Payload): T;
  override fromPayload(payload: Payload): unknown {
    try {
      return super.fromPayload(payload);
    } catch {
      const encoding = String.fromCharCode(...(payload.metadata?.encoding?.subarray(0, 40) ?? []));
      return { $unreadable: encoding || 'no encoding' } satisfies Unreadable;
    }
  }
}

export const payloadConverter = new ForgivingConverter();
