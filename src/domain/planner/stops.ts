import { newestPatch } from '../compatibility.js';
import { compareVersions, minorOf, newestOf, oldestOf } from '../version.js';

/** Where one product is headed, and the patches that it should pass through. */
export interface Route {
  product: 'talos' | 'kubernetes';
  goal: string;
  /** Stops that were asked for. */
  via: string[];
  /** A version that the cluster runs, or will. Whoever has to cross its minor does so on it. */
  shared?: string;
}

/** The next version after `current` on the way to the goal, at most one minor away. */
export function nextStop(current: string, route: Route): string {
  const { goal, via } = route;
  const direction = compareVersions(goal, current) < 0 ? -1 : 1;
  const nextMinor = minorOf(current) + direction;
  const asked = via.filter(
    (stop) =>
      compareVersions(stop, current) * direction > 0 &&
      compareVersions(goal, stop) * direction > 0 &&
      (nextMinor - minorOf(stop)) * direction >= 0,
  );
  const stop = direction > 0 ? oldestOf(asked) : newestOf(asked);
  if (stop) return stop;
  return (minorOf(goal) - nextMinor) * direction > 0 ? patchFor(nextMinor, route) : goal;
}

function patchFor(minor: number, { product, shared }: Route): string {
  if (shared && minorOf(shared) === minor) return shared;
  return newestPatch(product, minor) ?? `v1.${minor}.0`;
}
