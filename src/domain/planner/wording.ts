import type { Finding } from '../../api/finding.js';

const NAMED = 8;

/** A list that stays short however large the cluster is. */
export function someOf(names: readonly string[], most = NAMED): string {
  const rest = names.length - most;
  return rest > 0 ? `${names.slice(0, most).join(', ')} and ${rest} more` : names.join(', ');
}

/** One finding for each distinct thing that is said of nodes, so that a thousand nodes do not make a thousand. */
export function forEachGroup<T>(
  said: Iterable<readonly [node: string, about: T]>,
  word: (names: string, about: T) => Finding,
): Finding[] {
  const groups = new Map<T, Set<string>>();
  for (const [node, about] of said) groups.set(about, (groups.get(about) ?? new Set<string>()).add(node));
  return [...groups].map(([about, [...names]]) => ({
    ...word(someOf(names), about),
    ...(names.length === 1 && { node: names[0] }),
  }));
}
