/** What Talos says of itself. */
export interface Readiness {
  stage: string;
  /** One entry for each thing that is amiss, such as `services: ext-nut not running`. */
  unmet: string[];
}

/** The health of these two comes and goes on a loaded machine. */
const LAPSE = /^services: (cri|kubelet) /;

/** A node is of no use without these, however it was before. */
const ESSENTIAL = /^(services: (cri|kubelet|etcd)|nodeReady)$/;

/**
 * Whether a machine is neither installing nor on its way down. `booting` counts: a service that never starts keeps a
 * working node in that stage, and Talos takes upgrades and reboots in it.
 */
export function isIdle({ stage }: Pick<Readiness, 'stage'>): boolean {
  return stage === 'running' || stage === 'booting';
}

/** Everything that keeps a machine from being running and ready, in words. */
export function faultsOf({ stage, unmet }: Readiness): string[] {
  return stage === 'running' ? unmet : [`its stage is ${stage}`, ...unmet];
}

/** The faults that a machine may be forgiven, as its claim keeps them. One that was not there `earlier` is a lapse. */
export function standingFaults(readiness: Readiness, earlier?: string[]): string[] {
  return faultsOf(readiness)
    .map(subjectOf)
    .filter((subject) => !ESSENTIAL.test(subject) && (earlier?.includes(subject) ?? true));
}

/** The faults that a machine did not already have. */
export function newFaults(readiness: Readiness, standing: string[] = []): string[] {
  return faultsOf(readiness).filter((fault) => !standing.includes(subjectOf(fault)));
}

export function staticPodFault(component: string, node: string): string {
  return `staticPods: kube-system/${component}-${node}`;
}

export function lapsesOf({ unmet }: Readiness): string[] {
  return unmet.filter((fault) => LAPSE.test(fault));
}

/** What a fault is about. Its wording changes while it lasts, as from `pending` to `not ready`. */
function subjectOf(fault: string): string {
  return /^((services|staticPods): \S+|[^:]+)/.exec(fault)?.[0] ?? fault;
}
