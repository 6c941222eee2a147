import type { Pull, Setback } from '../../../api/activities.js';
import type { Claim } from '../../../api/claim.js';
import type { Component } from '../../../api/plan.js';
import type { NodeProgress } from '../../../api/progress.js';
import type { Part } from '../../../api/stages.js';
import type { Change } from '../record.js';
import type { Run } from '../run.js';
import { setAndVerify } from './component.js';
import { installAndVerify, isStillAsPlanned } from './talos.js';

/** How the node sequence treats one part of a node. */
interface PartRules {
  /** Whether a stage can go on without it, so that an operator may skip it. */
  optional: boolean;
  /** What its image is to the node, if the node needs it. */
  pulledAs?: keyof Pull['images'];
  /** Whether etcd is saved before the first such change to a control plane. */
  snapshot: boolean;
  /** What the node is claimed for while it is drained. */
  purpose?: Claim['purpose'];
  versionOn(node: NodeProgress | undefined): string | undefined;
  /** Reads the node just before its turn. */
  isAsPlanned?(run: Run, change: Change): Promise<boolean>;
  /** The phase that follows the point of no return. */
  firstPhase: Change['phase'];
  /** Makes the change and verifies it, from wherever the record says that it stands. */
  carryOut(run: Run, change: Change): Promise<'verified' | Setback>;
}

export const PART_RULES: Record<Part, PartRules> = {
  talos: {
    optional: true,
    pulledAs: 'installer',
    snapshot: true,
    purpose: 'talos',
    versionOn: (node) => node?.talos,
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
    optional: true,
    pulledAs: 'kubelet',
    snapshot: false,
    purpose: 'kubelet',
    versionOn: (node) => node?.kubelet,
    firstPhase: 'updating',
    carryOut: (run, change) => setAndVerify(run, change, 'kubelet', 'node'),
  },
};

function controlPlane(component: Component): PartRules {
  return {
    optional: false,
    pulledAs: component,
    snapshot: true,
    versionOn: () => undefined,
    firstPhase: 'updating',
    carryOut: (run, change) => setAndVerify(run, change, component, 'never'),
  };
}
