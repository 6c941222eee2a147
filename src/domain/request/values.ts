import parseDuration from 'parse-duration';
import { z } from 'zod';
import { messageOf } from '../../api/finding.js';
import { parseSelector, selectorText } from './selector.js';
import { quote, suggest } from './spelling.js';

/** A mapping that takes no other keys. Its error holds one line for each unknown key, in order. */
export function section<Shape extends z.ZodRawShape>(shape: Shape) {
  return z.strictObject(shape, {
    error: (issue) =>
      issue.code === 'unrecognized_keys'
        ? issue.keys.map((key) => `Unknown key. ${suggest(key, Object.keys(shape))}`).join('\n')
        : undefined,
  });
}

export function list<Item extends z.ZodType>(item: Item, limit: number) {
  return z.array(item).max(limit);
}

/** Turns a function that says what is wrong into a refinement. */
export function faultless<T>(faultOf: (value: T) => string | undefined) {
  return (value: T, context: z.RefinementCtx): void => {
    const message = faultOf(value);
    if (message !== undefined) context.addIssue({ code: 'custom', message });
  };
}

/** Text of a given form, with one message for every way of missing it. An absent value keeps the usual message. */
export function textLike(pattern: RegExp, explain: (input: unknown) => string) {
  const error = ({ input }: { input?: unknown }) => (input === undefined ? undefined : explain(input));
  return z.string({ error }).trim().regex(pattern, { error, abort: true });
}

export function show(value: unknown): string {
  if (typeof value === 'string') return quote(value);
  if (Array.isArray(value)) return 'a list';
  return typeof value === 'object' && value !== null ? 'a mapping' : String(value);
}

export function expected(what: string): (input: unknown) => string {
  return (input) => `Expected ${what}, but found ${show(input)}.`;
}

const NUMBER = '(0|[1-9]\\d{0,3})';
const WORD = `(${NUMBER}|\\d{0,16}[A-Za-z-][0-9A-Za-z-]{0,32})`;
const VERSION = new RegExp(`^[vV]?${NUMBER}\\.${NUMBER}\\.${NUMBER}(-${WORD}(\\.${WORD}){0,4})?$`);
const IMAGE_ID = /^(\d{3,}|ami-\w+|(sha256:)?[0-9a-f]{12,}|[0-9a-f-]{36})$|\.(iso|img|raw|qcow2|ova|xz|zst)$/i;

export function normalVersion(text: string): string {
  return text.trim().replace(/^v?/i, 'v');
}

export function version(example: string) {
  return textLike(VERSION, (input) => `${versionFault(input)} Give an exact version, such as ${example}.`).transform(
    normalVersion,
  );
}

function versionFault(input: unknown): string {
  const text = typeof input === 'string' || typeof input === 'number' ? String(input).trim() : '';
  if (/^[0-9a-f]{64}$/i.test(text)) return 'This is a schematic ID, which belongs in talos.schematic.';
  if (IMAGE_ID.test(text)) {
    return `${show(input)} looks like an ISO or an image ID. Those only boot new machines, and upgrade nothing.`;
  }
  if (typeof input === 'number') {
    return `${input} is a number, with no patch version (and YAML reads 1.30 as the number 1.3).`;
  }
  if (/^(latest|stable|newest|current)$/i.test(text)) {
    return `${show(input)} is a moving target, and a run must mean the same when it resumes.`;
  }
  if (/^v?\d+\.\d+(\.[x*]?)?$/i.test(text)) return `${show(input)} has no patch version.`;
  if (text.includes('/')) return `${show(input)} looks like an image or a URL.`;
  return `Found ${show(input)}, which is not a version.`;
}

const DURATION = /^(0|(\d{1,9}(\.\d{1,9})? ?(ms|[smhd]|(sec|second|min|minute|hr|hour|day)s?) ?){1,5})$/;
const WEEK = 7 * 24 * 3_600_000;

/** Written `1h30m`, and parsed to milliseconds. A bare number is refused: its unit would be a guess. */
export const durationOrZero = z
  .union([textLike(DURATION, expected('a duration with its unit, such as 90s, 10m or 1h30m')), z.literal(0)])
  .transform((text) => Math.round(parseDuration(String(text)) ?? 0))
  .refine((ms) => ms <= WEEK, 'The longest duration is 168h.');

export const duration = durationOrZero.refine((ms) => ms > 0, 'This duration must be longer than 0s.');

export const repository = textLike(
  /^(?=.{1,255}$)((\[[0-9a-fA-F:]+\]|[A-Za-z0-9][A-Za-z0-9.-]*)(:\d{1,5})?)(\/[a-z0-9][a-z0-9._-]*)*\/?$/,
  expected('a repository with no scheme, tag or digest, such as registry.example:5000/mirror'),
).transform((text) => text.replace(/\/$/, ''));

function selectorFault(read: () => unknown): string | undefined {
  try {
    read();
    return undefined;
  } catch (error) {
    return `Not a label selector: ${messageOf(error)}.`;
  }
}

export const selector = z
  .string()
  .trim()
  .max(4096, { abort: true })
  .superRefine(faultless((text) => selectorFault(() => parseSelector(text))));

/** `matchLabels` and `matchExpressions`, parsed to the string form. */
export const structuredSelector = section({
  matchLabels: z.record(z.string(), z.string()).optional(),
  matchExpressions: list(
    section({
      key: z.string(),
      operator: z.enum(['In', 'NotIn', 'Exists', 'DoesNotExist']),
      values: list(z.string(), 100).optional(),
    }),
    50,
  ).optional(),
}).transform((value, context) => {
  const message = selectorFault(() => selectorText(value));
  if (message === undefined) return selectorText(value);
  context.addIssue({ code: 'custom', message });
  return z.NEVER;
});
