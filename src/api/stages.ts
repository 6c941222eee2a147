import { type Packed, pack, unpack } from './packed.js';
import {
  COMPONENTS,
  type Component,
  type ComponentImage,
  type KubernetesStage,
  type NodeRef,
  type Role,
  refOf,
  type Stage,
  type StageKind,
  type Target,
} from './plan.js';

/** The parts of a node that a step can change. */
export const PARTS = ['talos', ...COMPONENTS] as const;
export type Part = (typeof PARTS)[number];

/** One change to one node, as it was planned. */
export interface Step {
  node: NodeRef;
  part: Part;
  version: string;
  /** Absent when the node could not be read: it is planned again once it answers. */
  image?: string;
  /** The schematic that must run after the boot, where it is known. */
  schematic?: string;
  /** The image that an API server runs before its step. The remedy for one that fails to start restores it. */
  previous?: string;
  /** A scheduler's image, to set in the same edit as the API server's. */
  scheduler?: string;
}

/** What a run does in a stage, whatever its kind. */
export interface StageWork {
  /** What an earlier attempt at the stage has set, and must be seen to run before anything else is. */
  verifyFirst: ComponentImage[];
  /** In the order in which they go. */
  steps: Step[];
  /** Whether the stage ends with a sync of the bootstrap manifests. */
  manifests: boolean;
}

interface StageTraits<S extends Stage> {
  title: string;
  /** What the stage's `to` is a version of. */
  product: keyof Target;
  /** Whether its nodes go down, which costs etcd a member on a control plane. */
  reboots: boolean;
  /** Whether it is finished, once begun, before a stage of another kind starts. */
  mustFinish: boolean;
  work(stage: S): StageWork;
}

type StageOf<Kind extends StageKind> = Extract<Stage, { kind: Kind }>;

/** All that sets the kinds of stage apart. The planner, the workflow and the CLI ask here, and test no `kind`. */
export const STAGE_KINDS: { [Kind in StageKind]: StageTraits<StageOf<Kind>> } = {
  talos: {
    title: 'Talos',
    product: 'talos',
    reboots: true,
    mustFinish: false,
    work: ({ nodes }) => ({
      verifyFirst: [],
      steps: nodes.map(({ version, image, schematic, ...node }) => ({
        node,
        part: 'talos',
        version,
        image,
        schematic,
      })),
      manifests: false,
    }),
  },
  kubernetes: {
    title: 'Kubernetes',
    product: 'kubernetes',
    reboots: false,
    mustFinish: true,
    work: (stage) => ({
      verifyFirst: stage.verifyFirst ?? [],
      steps: COMPONENTS.flatMap((component) => componentSteps(stage, component)),
      manifests: stage.manifests,
    }),
  },
};

export function workOf<Kind extends StageKind>(stage: StageOf<Kind> & { kind: Kind }): StageWork {
  const kind: Kind = stage.kind;
  return STAGE_KINDS[kind].work(stage);
}

/** The manifest sync counts as a step. */
export function countSteps(stage: Stage): number {
  const { steps, manifests } = workOf(stage);
  return steps.length + (manifests ? 1 : 0);
}

function componentSteps({ nodes, to }: KubernetesStage, part: Component): Step[] {
  return nodes.flatMap(({ images, previous, withScheduler, unread, ...node }) => {
    if (!images[part]) return [];
    const scheduler = withScheduler && images['kube-scheduler'];
    const step = { node: refOf(node), part, version: to, image: unread ? undefined : images[part] };
    return part === 'kube-apiserver' ? { ...step, previous, scheduler } : step;
  });
}

/** Names a stage. */
export interface StageRef {
  kind: StageKind;
  to: string;
}

export function isSameStage(a: StageRef, b: StageRef): boolean {
  return a.kind === b.kind && a.to === b.to;
}

export type PackedSteps = Packed<Omit<Step, 'node'> & { role: Role }, [name: string, address: string]>;

/** A stage as it travels in a payload. */
export interface PackedStage extends StageRef, Omit<StageWork, 'steps'> {
  steps: PackedSteps;
}

export function packSteps(steps: Step[]): PackedSteps {
  return pack(steps, ({ node: { name, role, address }, ...step }) => [{ ...step, role }, [name, address]]);
}

export function unpackSteps(steps: PackedSteps): Step[] {
  return unpack(steps, ({ role, ...step }, [name, address]) => ({ ...step, node: { name, role, address } }));
}
