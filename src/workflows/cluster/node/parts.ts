import type { Pull, Setback, Verified } from '../../../api/activities.js';
import type { Claim } from '../../../api/claim.js';
import type { Component } from '../../../api/plan.js';
import type { Part } from '../../../api/stages.js';
import type { Change } from '../record.js';
import type { Run } from '../run.js';
import { setAndVerify } from './component.js';
import { installAndVerify, isStillAsPlanned } from './talos.js';

/** How a change came out. A claim records that it has failed. */
export type Verdict = Verified | Setback | Claim;

/** How the node sequence treats one part of a node. */
interface PartRules {
  /** What its image is to the node, if the node needs it. */
  pulledAs?: keyof Pull['images'];
  /** Reads the node just before its turn. */
  isAsPlanned?(run: Run, change: Change): Promise<boolean>;
  /** The phase that follows the point of no return. */
  firstPhase: Change['phase'];
  /** Makes the change and verifies it, from wherever the record says that it stands. */
  carryOut(run: Run, change: Change): Promise<Verdict>;
}

export const PART_RULES: Record<Part, PartRules> = {
  talos: {
    pulledAs: 'installer',
    isAsPlanned: isStillAsPlanned,
    firstPhase: 'installing',
    carryOut: installAndVerify,
  },
  'kube-apiserver': controlPlane('kube-apiserver'),
  'kube-controller-manager': controlPlane('kube-controller-manager'),
  'kube-scheduler': controlPlane('kube-scheduler'),
  // It is a DaemonSet, so the control planes that name its image are not where that is needed.
  'kube-proxy': { ...controlPlane('kube-proxy'), pulledAs: undefined },
  kubelet: {
    pulledAs: 'kubelet',
    firstPhase: 'updating',
    carryOut: (run, change) => setAndVerify(run, change, 'kubelet'),
  },
};

function controlPlane(component: Component): PartRules {
  return {
    pulledAs: component,
    firstPhase: 'updating',
    carryOut: (run, change) => setAndVerify(run, change, component),
  };
}
