import { EvaluationError, ParseError, type TypeCheckResult } from '@marcbachmann/cel-js';
import { parseCel } from './cel.js';
import { quote } from './request/spelling.js';

/** What is wrong with a health check's expression, as far as can be told without an object. */
export function expressionFault(expr: string): string | undefined {
  const { valid, type, error } = typeCheck(expr);
  if (valid) return type === 'bool' || type === 'dyn' ? undefined : `The expression gives ${type}, not true or false.`;
  const place = error?.range ? ` at character ${error.range.start + 1}` : '';
  const hint = error?.code === 'unknown_variable' ? ' The variables are object and status.' : '';
  return `Not valid CEL${place}: ${error?.summary}.${hint}`;
}

function typeCheck(expr: string): TypeCheckResult {
  try {
    return parseCel(expr).check();
  } catch (error) {
    if (error instanceof ParseError) return { valid: false, error };
    throw error;
  }
}

export type HealthVerdict = { kind: 'true' } | { kind: 'false' } | { kind: 'error'; cause: string };

/** Compiles an expression once, for judging any number of Kubernetes objects. */
export function healthJudge(expr: string): (object: Record<string, unknown>) => HealthVerdict {
  const evaluate = parseCel(expr);
  return (object) => {
    try {
      const result: unknown = evaluate({ object: toCel(object), status: toCel(object.status ?? {}) });
      if (typeof result === 'boolean') return { kind: result ? 'true' : 'false' };
      return { kind: 'error', cause: 'the result is not true or false' };
    } catch (error) {
      return { kind: 'error', cause: causeOf(error, expr) };
    }
  };
}

/** Whole numbers become ints, as in Kubernetes' own CEL, so that `status.replicas - 1` works. */
function toCel(value: unknown): unknown {
  if (typeof value === 'number') return Number.isInteger(value) ? BigInt(value) : value;
  if (typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return value.map(toCel);
  return new Map(Object.entries(value).map(([key, child]) => [key, toCel(child)]));
}

/** The library's messages can quote the object's values, and the object can be a Secret. This quotes only `expr`. */
function causeOf(error: unknown, expr: string): string {
  if (!(error instanceof EvaluationError)) return 'the evaluation failed';
  const { code, range, summary } = error;
  const missing = /^No such key: (\w+)$/.exec(summary)?.[1];
  if (missing && expr.includes(`.${missing}`)) return `there is no field ${missing} (test for it with has())`;
  const part = range ? ` in ${quote(expr.slice(range.start, range.end))}` : '';
  return code.replaceAll('_', ' ') + part;
}
