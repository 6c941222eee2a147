import { create } from '@bufbuild/protobuf';
import { timestampFromDate } from '@bufbuild/protobuf/wkt';
import { status } from '@grpc/grpc-js';
import { stringify } from 'yaml';
import { ResourceDefinitionSpecSchema } from '../../gen/cosi/meta_pb.js';
import { EventType, type Resource, ResourceSchema, State } from '../../gen/cosi/state_pb.js';
import { aborted } from '../changes.js';
import type { Boot } from '../machine/boot.js';
import { kubernetesResources } from './kubernetes-resources.js';
import { machineResources } from './machine-resources.js';
import { type Call, READERS, RpcError, streaming, unary } from './method.js';
import { type Entry, encoded, type Kind } from './resource-kind.js';

function definition(kind: Kind, boot: Boot): Entry {
  const { type, namespace: defaultNamespace, aliases = [], columns = {} } = kind;
  const plural = type.replace(/\..*/, '');
  const displayType = plural.replace(/(?<=ss|us)es$|s$/, '');
  const initials = displayType.replace(/[^A-Z]/g, '');
  const names = [plural, displayType, ...(initials.length > 1 ? [initials, `${initials}s`] : []), ...aliases];
  const allAliases = names.map((name) => name.toLowerCase());
  const printColumns = Object.entries(columns).map(([name, jsonPath]) => ({ name, jsonPath }));
  const shared = { displayType, defaultNamespace, aliases: allAliases.slice(1), allAliases, printColumns };
  const sensitivity = Number(isSensitive(kind, boot));
  return {
    id: type.toLowerCase(),
    spec: { type, ...shared, ...(sensitivity && { sensitivity: 'sensitive' }) },
    proto: encoded(ResourceDefinitionSpecSchema, { resourceType: type, sensitivity, ...shared }),
  };
}

const KINDS: Kind[] = [
  ...machineResources,
  ...kubernetesResources,
  {
    type: 'ResourceDefinitions.meta.cosi.dev',
    namespace: 'meta',
    columns: { Aliases: '{.aliases[:]}' },
    list: (boot) => kindsOf(boot).map((kind) => definition(kind, boot)),
  },
];

function kindsOf(boot: Boot): Kind[] {
  return KINDS.filter(({ since }) => !since || boot.runs(since));
}

function isSensitive({ sensitiveSince }: Kind, boot: Boot): boolean {
  return sensitiveSince !== undefined && boot.runs(sensitiveSince);
}

/** Each boot's resources as they were last read, so that an unchanged one is not encoded again. */
const lastRead = new WeakMap<Boot, Map<string, { fingerprint: string; resource: Resource }>>();

function toResource({ type, namespace }: Kind, entry: Entry, boot: Boot): Resource {
  const known = lastRead.get(boot) ?? new Map<string, { fingerprint: string; resource: Resource }>();
  lastRead.set(boot, known);
  const { id, spec, annotations = {} } = entry;
  const fingerprint = JSON.stringify(entry.version ?? spec);
  const last = known.get(`${type} ${id}`);
  if (last?.fingerprint === fingerprint) return last.resource;

  const version = String(entry.version ?? Number(last?.resource.metadata?.version ?? 0) + 1);
  const [created, updated] = [timestampFromDate(boot.startedAt), timestampFromDate(new Date())];
  // Go's YAML quotes what version 1.1 would read as another type, and never writes aliases.
  const yamlSpec =
    entry.yaml ?? stringify(spec, { indent: 4, lineWidth: 0, compat: 'yaml-1.1', aliasDuplicateObjects: false });
  const resource = create(ResourceSchema, {
    metadata: { namespace, type, id, version, phase: 'running', created, updated, annotations },
    spec: { yamlSpec, protoSpec: entry.proto?.() ?? new Uint8Array() },
  });
  known.set(`${type} ${id}`, { fingerprint, resource });
  return resource;
}

interface Query {
  namespace: string;
  type: string;
  id?: string | undefined;
}

/** Checks access, and returns a function that reads the matching resources by ID. */
function reader({ namespace, type, id }: Query, { boot, roles }: Call): () => Map<string, Resource> {
  const kind = kindsOf(boot).find((candidate) => candidate.type === type);
  if (!kind) throw new RpcError(status.PERMISSION_DENIED, `resource type "${type}" is not supported`);
  if (isSensitive(kind, boot) && !roles.includes('os:admin'))
    throw new RpcError(status.PERMISSION_DENIED, 'not authorized');
  if (!KINDS.some((candidate) => candidate.namespace === namespace)) {
    throw new RpcError(status.PERMISSION_DENIED, `namespace "${namespace}" is not supported`);
  }
  return () => {
    const entries = (kind.namespace === namespace ? kind.list(boot) : []).filter(
      (entry) => (id ?? entry.id) === entry.id,
    );
    entries.sort((a, b) => (a.id < b.id ? -1 : 1));
    return new Map(entries.map((entry) => [entry.id, toResource(kind, entry, boot)]));
  };
}

function differences(before: Map<string, Resource>, now: Map<string, Resource>) {
  const gone = [...before].filter(([id]) => !now.has(id));
  const changed = [...now].filter(([id, resource]) => before.get(id) !== resource);
  return [
    ...gone.map(([, resource]) => ({ resource, eventType: EventType.DESTROYED })),
    ...changed.map(([id, resource]) => {
      const old = before.get(id);
      return old ? { resource, old, eventType: EventType.UPDATED } : { resource, eventType: EventType.CREATED };
    }),
  ];
}

export const stateMethods = [
  unary(State.method.get, { roles: READERS }, (request, call) => {
    const resource = reader(request, call)().get(request.id);
    if (resource) return { resource };
    const { type, namespace, id } = request;
    throw new RpcError(status.NOT_FOUND, `resource ${type}(${namespace}/${id}@undefined) doesn't exist`);
  }),

  streaming(State.method.list, { roles: READERS }, (request, call, send) => {
    for (const resource of reader(request, call)().values()) send({ resource });
  }),

  streaming(State.method.watch, { roles: READERS }, async (request, call, send) => {
    const { namespace, type, id, options } = request;
    const read = reader(request, call);
    const tombstone = { metadata: { namespace, type, id: id ?? '', version: 'undefined', phase: 'running' }, spec: {} };
    let seen = read();
    send({});
    if (id !== undefined || options?.bootstrapContents) {
      for (const event of differences(new Map(), seen)) send({ event: [event] });
      if (id === undefined) send({ event: [{ resource: tombstone, eventType: EventType.BOOTSTRAPPED }] });
      else if (seen.size === 0) send({ event: [{ resource: tombstone, eventType: EventType.DESTROYED }] });
    }
    call.boot.changes.subscribe(() => {
      const now = read();
      for (const event of differences(seen, now)) send({ event: [event] });
      seen = now;
    }, call.signal);
    await aborted(call.signal);
  }),
];
