import { newestPatch } from '../versions/compatibility.js';
import { compareVersions, minorOf, newestOf, oldestOf, patchOf } from '../versions/version.js';

/** Where one product is headed, and the patches that it should pass through. */
export interface Route {
  product: 'talos' | 'kubernetes';
  goal: string;
  /** Stops that were asked for. */
  via: string[];
  /** A version that the cluster runs, or will. Whoever has to cross its minor does so on it. */
  shared?: string;
  /** How many known risks a version has for whoever takes this route. */
  risksOn?: (version: string) => number;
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

/** The patch on which to cross a minor: the shared one or else the newest, unless an older one has fewer risks. */
export function patchFor(minor: number, { product, shared, risksOn = () => 0 }: Route): string {
  const newest = patchOf(newestPatch(product, minor) ?? `v1.${minor}.0`);
  const known = Array.from({ length: newest + 1 }, (_, age) => `v1.${minor}.${newest - age}`);
  const candidates = shared && minorOf(shared) === minor ? [shared, ...known] : known;
  return candidates.reduce((best, other) => (risksOn(best) > 0 && risksOn(other) < risksOn(best) ? other : best));
}
