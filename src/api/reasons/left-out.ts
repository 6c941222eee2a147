import { subject } from './entry.js';

const leftOut = subject('What a plan leaves out');

export const LEFT_OUT = {
  NotSelected: leftOut('`nodes.selector` does not match these nodes'),
  Held: leftOut('An annotation holds these nodes at their versions'),
  Pinned: leftOut('An annotation pins a node to another Talos version than the target'),
  Skipped: leftOut('An operator skipped a node, a safeguard or a cluster of a fleet'),
  JoinedLate: leftOut('These nodes joined too late for this run'),
  NotTalos: leftOut('These nodes are not known to run Talos'),
  HopLeftOut: leftOut('A Kubernetes hop is left out, because a skipped node stands in its way'),
  ControlPlaneLost: leftOut('A skipped control plane is down, so no other reboots and no Kubernetes hop runs'),
  NodeMidUpgrade: leftOut(
    'A node was skipped past its point of no return. No Kubernetes hop runs while it keeps its claim, which a plan shows as `HopLeftOut`',
  ),
};
