/** Workers that are out of service for reasons of their own, not ours. */
export interface Unavailable {
  down: string[];
  cordoned: string[];
}

/** How many more workers may be taken down. Cordons can stay for months, so they never stop an upgrade outright. */
export function freeSlots(budget: number, ours: number, { down, cordoned }: Unavailable): number {
  const room = budget - down.length;
  return room > 0 ? Math.max(0, Math.max(1, room - cordoned.length) - ours) : 0;
}
