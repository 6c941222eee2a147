const NAMED = 8;

/** A list that stays short however large the cluster is. */
export function someOf(names: string[]): string {
  const rest = names.length - NAMED;
  return rest > 0 ? `${names.slice(0, NAMED).join(', ')} and ${rest} more` : names.join(', ');
}
