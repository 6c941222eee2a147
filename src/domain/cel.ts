import { type ASTNode, Environment, EvaluationError, evaluate, Optional } from '@marcbachmann/cel-js';
import { RE2JS, RE2JSException } from 're2js';

// CEL as Kubernetes and tuppr have it from cel-go. The library lacks some of the standard functions and differs in
// others. It lets none be replaced, so ours go by the same name with a capital, and calls are respelt to reach them.

const TIMESTAMP = 'google.protobuf.Timestamp';
const DURATION = 'google.protobuf.Duration';
const CLOCK_FIELDS = [
  'getFullYear',
  'getMonth',
  'getDate',
  'getDayOfMonth',
  'getDayOfWeek',
  'getDayOfYear',
  'getHours',
  'getMinutes',
  'getSeconds',
];

interface Duration {
  seconds: bigint;
  nanos: number;
}

const environment = new Environment({ enableOptionalTypes: true, homogeneousAggregateLiterals: false })
  .registerVariable('object', 'dyn')
  .registerVariable('status', 'dyn')
  .registerFunction('Has(ast): bool', hasField)
  .registerFunction('string.Matches(string): bool', matches)
  .registerFunction('matches(string, string): bool', matches)
  .registerFunction('int(uint): int', ({ value }: { value: bigint }) => toInt(String(value)))
  .registerFunction(`int(${TIMESTAMP}): int`, (time: Date) => BigInt(Math.floor(time.getTime() / 1000)))
  .registerFunction(`int(${DURATION}): int`, nanosecondsIn)
  .registerFunction(`string(${TIMESTAMP}): string`, (time: Date) => time.toISOString().replace(/\.?0*Z$/, 'Z'))
  .registerFunction(`string(${DURATION}): string`, (span: Duration) => `${Number(nanosecondsIn(span)) / 1e9}s`)
  .registerFunction(`timestamp(${TIMESTAMP}): ${TIMESTAMP}`, (time: Date) => time)
  .registerFunction(`duration(${DURATION}): ${DURATION}`, (span: Duration) => span)
  .registerFunction('Int(dyn): int', toInt)
  .registerFunction(`Timestamp(dyn): ${TIMESTAMP}`, toTimestamp)
  .registerFunction(`Duration(dyn): ${DURATION}`, (value: unknown) => call('duration', value === '0' ? '0s' : value));
for (const field of CLOCK_FIELDS) {
  environment.registerFunction(`${TIMESTAMP}.${capitalised(field)}(string): int`, (time: Date, zone: string) =>
    readClock(field, time, zone),
  );
}

/** Throws a `ParseError` for what is not CEL. Places in any error are those of `expr`. */
export function parseCel(expr: string): ReturnType<Environment['parse']> {
  let respelt = expr;
  for (const node of nodesIn(environment.parse(expr).ast)) {
    const at = placeOfReplaced(node);
    if (at !== undefined) respelt = respelt.slice(0, at) + capitalised(respelt.slice(at));
  }
  return environment.parse(respelt);
}

/** Where the name begins, if this is a call of a function that we replace. */
function placeOfReplaced(node: ASTNode): number | undefined {
  if (node.op === 'call') {
    const [name, [argument]] = node.args;
    const isReplaced =
      name === 'has' ? argument?.op === '.' && !isPath(argument) : ['int', 'timestamp', 'duration'].includes(name);
    return isReplaced ? node.start : undefined;
  }
  if (node.op !== 'rcall') return undefined;
  const [name, receiver, { length }] = node.args;
  return length === 1 && ['matches', ...CLOCK_FIELDS].includes(name)
    ? node.input.indexOf(name, receiver.end)
    : undefined;
}

/** Such as `status.a.b`, which is all that the library's `has` takes. */
function isPath(node: ASTNode): boolean {
  return node.op === '.' || node.op === '.?' ? isPath(node.args[0]) : node.op === 'id';
}

function nodesIn(node: ASTNode): ASTNode[] {
  const operands = node.op === 'value' ? [] : [node.args].flat(2).filter((operand) => typeof operand !== 'string');
  return [node, ...operands.flatMap(nodesIn)];
}

function capitalised(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** A macro, since the field is to be looked for and not read. */
function hasField({ args: [selection] }: { args: [Extract<ASTNode, { op: '.' }>] }) {
  const [operand, field] = selection.args;
  return {
    async: false,
    typeCheck(
      checker: { check(node: ASTNode, scope: unknown): unknown; getType(name: string): unknown },
      _: unknown,
      scope: unknown,
    ) {
      checker.check(operand, scope);
      return checker.getType('bool');
    },
    evaluate(evaluator: { run(node: ASTNode, scope: unknown): unknown }, _: unknown, scope: unknown) {
      const found = evaluator.run(operand, scope);
      const value: unknown = found instanceof Optional ? found.orValue(null) : found;
      return value instanceof Map ? value.has(field) : value instanceof Object && Object.hasOwn(value, field);
    },
  };
}

function matches(text: string, pattern: string): boolean {
  try {
    return RE2JS.compile(pattern).test(text);
  } catch (error) {
    throw error instanceof RE2JSException ? fault('invalid_RE2_pattern') : error;
  }
}

/** The library takes empty text for 0, so a field that is not filled in yet could pass. */
function toInt(value: unknown): unknown {
  if (typeof value === 'string' && !/^[+-]?\d+$/.test(value)) throw fault('int_conversion_error');
  return call('int', value);
}

/** The library refuses a long fraction of a second, and guesses at what is not RFC 3339. */
function toTimestamp(value: unknown): unknown {
  if (typeof value !== 'string') return call('timestamp', value);
  if (!/^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)$/.test(value)) throw fault('invalid_timestamp');
  return call('timestamp', value.replace(/(?<=\.\d{3})\d+/, ''));
}

/** A zone is a name, or an offset such as `+02:00`. */
function readClock(field: string, time: Date, zone: string): unknown {
  const offset = -Date.parse(`1970-01-01T00:00:00${zone}`);
  if (Number.isNaN(offset)) return evaluate(`time.${field}(zone)`, { time, zone });
  return evaluate(`time.${field}()`, { time: new Date(time.getTime() + offset) });
}

function nanosecondsIn({ seconds, nanos }: Duration): bigint {
  return seconds * 1_000_000_000n + BigInt(nanos);
}

/** Calls a conversion by its usual name. A failure has no place, so that it gets that of the user's call. */
function call(name: string, value: unknown): unknown {
  try {
    return environment.evaluate(`${name}(object)`, { object: value });
  } catch (error) {
    throw error instanceof EvaluationError ? fault(error.code) : error;
  }
}

function fault(code: string): EvaluationError {
  return new EvaluationError({ code, message: code });
}
