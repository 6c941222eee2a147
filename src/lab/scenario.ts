import parseDuration from 'parse-duration';
import semver from 'semver';
import { parse } from 'yaml';
import { z } from 'zod';
import { messageOf } from './changes.js';
import { minorOf, OLDEST_TALOS_MINOR } from './releases.js';

export const MAX_NODES = 2000;
const MAX_CONTROL_PLANES = 7;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** A mistake in what the lab was asked to do. */
export class LabInputError extends Error {
  override readonly name = 'LabInputError';
  readonly exitCode = 2;
}

const NOT_A_VERSION = 'expected a full version, such as v1.12.6';
const version = z
  .string(NOT_A_VERSION)
  .transform((text) => text.trim().replace(/^v?/, 'v'))
  .refine((text) => semver.valid(text) !== null && text.startsWith('v1.'), { error: NOT_A_VERSION, abort: true });

const talosVersion = version.refine(
  (text) => semver.valid(text) === null || minorOf(text) >= OLDEST_TALOS_MINOR,
  `the lab simulates Talos 1.${OLDEST_TALOS_MINOR} and later`,
);

const NOT_A_DURATION = 'expected a duration, such as 500ms or 2s';
const duration = z
  .string(NOT_A_DURATION)
  .regex(/^(\d+(\.\d+)?(ms|s|m|h))+$/, NOT_A_DURATION)
  .transform((text) => parseDuration(text) ?? 0)
  .refine((ms) => ms <= LONGEST_TIMER_MS, 'expected at most 24 days');

const dnsName = z
  .string()
  .max(63)
  .regex(/^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/, 'expected a lower-case DNS name');

const fault = z.enum([
  'rollback',
  'install-fails',
  'never-returns',
  'never-ready',
  'hangs-in-shutdown',
  'stuck-booting',
  'extension-waits',
]);
const mapping = z.record(z.string(), z.unknown());

const nodeGroup = z
  .strictObject({
    name: dnsName,
    role: z.enum(['controlplane', 'worker']),
    count: z.int().min(0).max(MAX_NODES).optional(),
    hostname: dnsName.optional(),
    talos: talosVersion.optional(),
    schematic: z
      .string()
      .regex(/^[0-9a-f]{64}$/, 'expected 64 hex digits')
      .optional(),
    extensions: z.array(z.string()).optional(),
    platform: z.string().default('metal'),
    secureBoot: z.boolean().default(false),
    bootloader: z.enum(['grub', 'sd-boot']).optional(),
    labels: z.record(z.string(), z.string()).default({}),
    configFormat: z.enum(['classic', 'documents']).optional(),
    configPatch: mapping.default({}),
    configDocuments: z.array(mapping).default([]),
    pullTime: duration.optional(),
    fault: fault.optional(),
  })
  .refine(({ secureBoot, bootloader }) => !secureBoot || bootloader !== 'grub', {
    path: ['bootloader'],
    error: 'Secure Boot needs sd-boot',
  });

const scenarioFile = z.strictObject({
  talos: talosVersion.default('v1.12.6'),
  kubernetes: version.default('v1.33.4'),
  network: z.enum(['ipv4', 'ipv6']).default('ipv4'),
  timing: z
    .strictObject({
      pull: duration.prefault('0s'),
      installerStart: duration.prefault('0s'),
      install: duration.prefault('1s'),
      reboot: duration.prefault('2s'),
      kubelet: duration.prefault('500ms'),
      staticPodGap: duration.prefault('100ms'),
      staticPodStart: duration.prefault('100ms'),
      crashBackoff: duration.prefault('2s'),
      podStop: duration.prefault('200ms'),
      legacyDrain: duration.prefault('5s'),
    })
    .prefault({}),
  missingImages: z.array(z.string()).default([]),
  nodes: z.array(nodeGroup).prefault([
    { name: 'cp', role: 'controlplane', count: 3 },
    { name: 'w', role: 'worker', count: 2 },
  ]),
});

/** A scenario as it is written in a file or a test. */
export type ScenarioInput = z.input<typeof scenarioFile>;
export type NodeInput = z.input<typeof nodeGroup>;
export type Fault = z.infer<typeof fault>;
export type NodeSpec = Omit<z.infer<typeof nodeGroup>, 'count'> & {
  hostname: string;
  talos: string;
  bootloader: 'grub' | 'sd-boot';
};
/** A checked scenario: one entry per node, and timings in milliseconds. */
export type Scenario = Omit<z.infer<typeof scenarioFile>, 'nodes'> & { nodes: NodeSpec[] };

function check<T>(schema: z.ZodType<T>, value: unknown, source: string): T {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const problems = result.error.issues.map(({ path, message }) =>
    path.length > 0 ? `${z.core.toDotPath(path)}: ${message}` : message,
  );
  throw new LabInputError(`${source}: ${problems.join('; ')}`);
}

function expand({ count, ...group }: z.infer<typeof nodeGroup>, talos: string): NodeSpec[] {
  const suffixes = count === undefined ? [''] : Array.from({ length: count }, (_, index) => `-${index + 1}`);
  return suffixes.map((suffix) => ({
    ...group,
    name: group.name + suffix,
    hostname: (group.hostname ?? group.name) + suffix,
    talos: group.talos ?? talos,
    bootloader: group.bootloader ?? (group.secureBoot ? 'sd-boot' : 'grub'),
  }));
}

function layoutProblem(nodes: NodeSpec[]): string | undefined {
  const controlPlanes = nodes.filter((node) => node.role === 'controlplane').length;
  if (controlPlanes < 1 || controlPlanes > MAX_CONTROL_PLANES) {
    return `expected 1 to ${MAX_CONTROL_PLANES} control planes, found ${controlPlanes}`;
  }
  if (nodes.length > MAX_NODES) return `expected at most ${MAX_NODES} nodes, found ${nodes.length}`;
  for (const key of ['name', 'hostname'] as const) {
    const names = nodes.map((node) => node[key]).sort();
    const twin = names.find((name, index) => name === names[index + 1]);
    if (twin) return `two nodes have the ${key} ${twin}`;
  }
  return undefined;
}

export function parseScenario(input: unknown, source = 'scenario'): Scenario {
  const file = check(scenarioFile, input, source);
  const nodes = file.nodes.flatMap((group) => expand(group, file.talos));
  const problem = layoutProblem(nodes);
  if (problem) throw new LabInputError(`${source}: nodes: ${problem}`);
  return { ...file, nodes };
}

/** Reads the text of a scenario file, and checks it so that errors name `source`. */
export function readScenario(text: string, source: string): ScenarioInput {
  let input: unknown;
  try {
    input = parse(text, { merge: true, logLevel: 'error' }) ?? {};
  } catch (error) {
    throw new LabInputError(`${source}: ${messageOf(error)}`);
  }
  assertScenario(input, source);
  return input;
}

function assertScenario(input: unknown, source: string): asserts input is ScenarioInput {
  parseScenario(input, source);
}

export function parseNodes(input: NodeInput, scenario: Scenario): NodeSpec[] {
  return expand(check(nodeGroup, input, `node ${input.name}`), scenario.talos);
}
