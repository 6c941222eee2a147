import type { Observation, ObservedNode } from '../observation.js';
import type { Role } from '../plan.js';

const names = new Intl.Collator('en', { numeric: true });

/** Sorts nodes into the order in which they go within their role. */
export function inTurn({ etcdLeader, hostNode }: Observation): (a: ObservedNode, b: ObservedNode) => number {
  const turn = ({ name, claim, ready, machine }: ObservedNode) => {
    if (claim) return 0;
    if (name === hostNode) return 4;
    if (name === etcdLeader) return 3;
    // A node that is down uses up the budget until it has been dealt with.
    return ready && machine ? 2 : 1;
  };
  return (a, b) => turn(a) - turn(b) || names.compare(a.name, b.name);
}

/** Puts one role before the other, and keeps the order within each. */
export function roleFirst<T extends { role: Role }>(role: Role, steps: T[]): T[] {
  return [...steps.filter((step) => step.role === role), ...steps.filter((step) => step.role !== role)];
}
