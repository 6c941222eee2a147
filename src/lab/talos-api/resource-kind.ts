import { create, type DescMessage, type MessageInitShape, toBinary } from '@bufbuild/protobuf';
import type { Boot } from '../machine/boot.js';

export interface Entry {
  id: string;
  /** What `yaml_spec` holds. */
  spec: unknown;
  /** For resources whose version means something. Others count the changes that readers have seen. */
  version?: number;
  /** `yaml_spec` verbatim, in place of `spec`. */
  yaml?: string;
  proto?: () => Uint8Array;
  annotations?: Record<string, string>;
}

/** A COSI resource type. Its resources are derived from a boot's state whenever they are read. */
export interface Kind {
  type: string;
  namespace: string;
  /** The first release of Talos that has it. */
  since?: string;
  /** The first release in which only admins may read it. */
  sensitiveSince?: string;
  aliases?: string[];
  /** The columns of `talosctl get`, with their paths. */
  columns?: Record<string, string>;
  list(boot: Boot): Entry[];
}

export function encoded<Desc extends DescMessage>(schema: Desc, message: MessageInitShape<Desc>): () => Uint8Array {
  return () => toBinary(schema, create(schema, message));
}
