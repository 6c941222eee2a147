import { quote } from './spelling.js';

export type Labels = Readonly<Record<string, string | undefined>>;

export interface Requirement {
  key: string;
  operator: 'In' | 'NotIn' | 'Exists' | 'DoesNotExist' | 'Gt' | 'Lt';
  values: string[];
}

/** Kubernetes' structured selector, as in a PodDisruptionBudget. */
export interface LabelSelector {
  matchLabels?: Record<string, string>;
  matchExpressions?: { key: string; operator: string; values?: string[] }[];
}

const NAME = /^[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?$/;
const DOMAIN = /^(?=.{1,253}$)[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*$/;
const TERM = /^(!?)\s*([^\s!=<>(),]+)(?:\s*(==?|!=|<|>)\s*([^\s!=<>(),]*)|\s+(in|notin)\s*\(([^()]*)\))?$/;
const OPERATORS: Record<string, Requirement['operator']> = {
  '=': 'In',
  '==': 'In',
  in: 'In',
  '!=': 'NotIn',
  notin: 'NotIn',
  '>': 'Gt',
  '<': 'Lt',
};

/** Reads the syntax of `kubectl --selector`. Throws a `SyntaxError` that names the faulty part. */
export function parseSelector(selector: string): Requirement[] {
  if (selector.trim() === '') return [];
  const commaOutsideParentheses = /,(?![^()]*\))/;
  return selector.split(commaOutsideParentheses).map((term) => checked(parseTerm(term.trim())));
}

function parseTerm(term: string): Requirement {
  const [, not, key, sign, value = '', word, list] = TERM.exec(term) ?? [];
  const operator = OPERATORS[sign ?? word ?? ''];
  if (key === undefined || (not && operator)) {
    throw new SyntaxError(`${quote(term)} is not of the form key=value, key!=value, key in (a,b), key or !key`);
  }
  if (!operator) return { key, operator: not ? 'DoesNotExist' : 'Exists', values: [] };
  return { key, operator, values: list?.split(',').map((item) => item.trim()) ?? [value] };
}

function checked(requirement: Requirement): Requirement {
  const { key, operator, values } = requirement;
  const slash = key.indexOf('/');
  if (!NAME.test(key.slice(slash + 1)) || (slash >= 0 && !DOMAIN.test(key.slice(0, slash)))) {
    throw new SyntaxError(`${quote(key)} is not a label key`);
  }
  for (const value of values) {
    if (value !== '' && !NAME.test(value)) throw new SyntaxError(`${quote(value)} is not a label value`);
    if ((operator === 'Gt' || operator === 'Lt') && !/^\d+$/.test(value)) {
      throw new SyntaxError(`${quote(value)} is not a whole number, which < and > need`);
    }
  }
  return requirement;
}

function requirementsOf({ matchLabels = {}, matchExpressions = [] }: LabelSelector): Requirement[] {
  return [
    ...Object.entries(matchLabels).map(([key, value]): Requirement => ({ key, operator: 'In', values: [value] })),
    ...matchExpressions.map(({ key, operator, values = [] }): Requirement => {
      if (operator === 'In' || operator === 'NotIn') {
        if (values.length === 0) throw new SyntaxError(`${operator} on ${quote(key)} needs at least one value`);
      } else if (operator === 'Exists' || operator === 'DoesNotExist') {
        if (values.length > 0) throw new SyntaxError(`${operator} on ${quote(key)} takes no values`);
      } else {
        throw new SyntaxError(`${quote(operator)} is not one of In, NotIn, Exists and DoesNotExist`);
      }
      return { key, operator, values };
    }),
  ];
}

/** An empty selector matches everything. */
export function matchesSelector(selector: string | LabelSelector, labels: Labels = {}): boolean {
  const requirements = typeof selector === 'string' ? parseSelector(selector) : requirementsOf(selector);
  return requirements.every((requirement) =>
    holds(requirement, Object.hasOwn(labels, requirement.key) ? labels[requirement.key] : undefined),
  );
}

function holds({ operator, values }: Requirement, value: string | undefined): boolean {
  if (value === undefined) return operator === 'NotIn' || operator === 'DoesNotExist';
  switch (operator) {
    case 'In':
      return values.includes(value);
    case 'NotIn':
      return !values.includes(value);
    case 'Exists':
      return true;
    case 'DoesNotExist':
      return false;
    case 'Gt':
      return /^\d+$/.test(value) && Number(value) > Number(values[0]);
    case 'Lt':
      return /^\d+$/.test(value) && Number(value) < Number(values[0]);
  }
}

/** Throws a `SyntaxError` for a key or value that no label can have, so that none is ever read as syntax. */
export function selectorText(selector: LabelSelector): string {
  return requirementsOf(selector)
    .map(checked)
    .map(({ key, operator, values }) => {
      if (operator === 'Exists') return key;
      if (operator === 'DoesNotExist') return `!${key}`;
      if (values.length === 1) return `${key}${operator === 'In' ? '=' : '!='}${values.join()}`;
      return `${key} ${operator.toLowerCase()} (${values.join()})`;
    })
    .join();
}
