import { Environment } from '@marcbachmann/cel-js';

const cel = new Environment({ enableOptionalTypes: true, homogeneousAggregateLiterals: false })
  .registerVariable('object', 'dyn')
  .registerVariable('status', 'dyn');

/** What is wrong with a health check's expression, as far as can be told without an object. */
export function expressionFault(expr: string): string | undefined {
  const { valid, type, error } = cel.check(expr);
  if (valid) return type === 'bool' || type === 'dyn' ? undefined : `The expression gives ${type}, not true or false.`;
  const place = error?.range ? ` at character ${error.range.start + 1}` : '';
  const hint = error?.code === 'unknown_variable' ? ' The variables are object and status.' : '';
  return `Not valid CEL${place}: ${error?.summary}.${hint}`;
}
