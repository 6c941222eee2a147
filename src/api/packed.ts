/**
 * A list as it travels in a payload. Most items differ only in their node, so each row holds what is its own, and the
 * place in `shared` of the rest. That keeps 1,000 nodes far below a payload's limit.
 */
export interface Packed<Shared, Own> {
  shared: Shared[];
  rows: [number, Own][];
}

export function pack<Item, Shared, Own>(items: Item[], split: (item: Item) => [Shared, Own]): Packed<Shared, Own> {
  const places = new Map<string, number>();
  const shared: Shared[] = [];
  const rows = items.map((item): [number, Own] => {
    const [rest, own] = split(item);
    const key = JSON.stringify(rest);
    const place = places.get(key) ?? shared.push(rest) - 1;
    places.set(key, place);
    return [place, own];
  });
  return { shared, rows };
}

export function unpack<Item, Shared, Own>(
  { shared, rows }: Packed<Shared, Own>,
  join: (shared: Shared, own: Own) => Item,
): Item[] {
  return rows.map(([place, own]) => {
    const rest = shared[place];
    if (rest === undefined) throw new Error(`A packed list refers to item ${place} of ${shared.length}.`);
    return join(rest, own);
  });
}
