import type { Role } from '../../api/plan.js';
import { isWithin } from '../versions/version.js';
import { RISKS, type Risk, type Traits } from './table.js';

/** How a request accepts a risk. */
export function permissionFor({ name }: Risk): `risk/${string}` {
  return `risk/${name}`;
}

/** The names of the risks whose condition a machine meets. They are kept in place of its config. */
export function exposuresOf(role: Role, traits: Traits): string[] {
  return RISKS.filter(({ on, when }) => (on === 'each-node' || role === 'controlplane') && when?.(traits)).map(
    ({ name }) => name,
  );
}

/** Whether a risk comes with running these versions, for a machine that is exposed to it. */
export function comesWith(risk: Risk, talos: string, kubernetes: string[]): boolean {
  const { kubernetes: range } = risk;
  if (risk.stageWhenLeaving || !isWithin(talos, risk.talos)) return false;
  return range === undefined || kubernetes.some((version) => isWithin(version, range));
}

/** The risk for which an upgrade from this release is staged, if there is one. */
export function stagingRisk(running: string): Risk | undefined {
  return RISKS.find(({ stageWhenLeaving, talos }) => stageWhenLeaving && isWithin(running, talos));
}
