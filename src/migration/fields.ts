const MOST_CHARACTERS = 500;

/** The fields of a signal's argument, as 0.1.0 read them. A bare value counts as each field. */
export function fieldsOf(input: unknown): Partial<Record<string, string>> {
  if (input === undefined || input === null) return {};
  const isBare = typeof input !== 'object' || Array.isArray(input);
  const fields = Object.entries(isBare ? { node: input, cluster: input, reason: input } : input);
  return Object.fromEntries(fields.flatMap(([key, value]) => (value === null ? [] : [[key, textOf(value)]])));
}

function textOf(value: unknown): string {
  return (typeof value === 'string' ? value : JSON.stringify(value)).slice(0, MOST_CHARACTERS);
}
