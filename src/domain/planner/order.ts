import type { Role } from '../../api/plan.js';
import { faultsOf } from '../node/readiness.js';
import type { Observation, ObservedNode } from '../observation.js';

const names = new Intl.Collator('en', { numeric: true });

/** Sorts nodes into the order in which they go within their role. */
export function inTurn({ etcdLeader, hostNode }: Observation): (a: ObservedNode, b: ObservedNode) => number {
  const turn = ({ name, claim, ready, machine }: ObservedNode) => {
    if (claim) return 0;
    if (name === hostNode) return 4;
    // A node that is unwell uses up the budget, or is no cover for others, until it has been dealt with.
    if (!ready || !machine || faultsOf(machine.readiness).length > 0) return 1;
    return name === etcdLeader ? 3 : 2;
  };
  return (a, b) => turn(a) - turn(b) || names.compare(a.name, b.name);
}

/** Puts one role before the other, and keeps the order within each. */
export function roleFirst<T extends { role: Role }>(role: Role, steps: T[]): T[] {
  return [...steps.filter((step) => step.role === role), ...steps.filter((step) => step.role !== role)];
}
