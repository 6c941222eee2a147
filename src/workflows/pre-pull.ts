import { CancellationScope, condition } from '@temporalio/workflow';
import type { Pull } from '../activities/node/pull.js';
import { type KubernetesNode, refOf, type Stage, type TalosStep } from '../api/plan.js';
import type { Run } from './run.js';
import { activities, waitFor } from './waits.js';

/** How many nodes pull at once, and so how far the pulls run ahead of the roll. */
const AHEAD = 64;
/** How long the pulls ahead are waited for. Slower ones go on, and are met again at their node's turn. */
const AHEAD_HOLD_MS = 60_000;

type Step = TalosStep | KubernetesNode;

/** The pulls of one stage. */
export class PrePull {
  readonly #pulled = new Set<string>();
  readonly #tried = new Set<string>();

  constructor(
    private readonly run: Run,
    private readonly stage: Stage,
  ) {}

  /** Pulls on the first nodes, and on enough others to prove every image, before anything is cordoned. */
  async prove(): Promise<void> {
    const patience = { summary: 'pull images', kind: 'reading', onSkip: 'named' } as const;
    const pulls = withEveryImage(this.#steps.flatMap(pullOf));
    await this.#showing(pulls, () =>
      waitFor(this.run, patience, (act, call) => act.pullImages(call, { pulls, ahead: true })),
    );
  }

  /** Keeps pulling ahead of `roll`. A pull that fails here is met again, and reported, at its node's turn. */
  async during(roll: () => Promise<void>): Promise<void> {
    const scope = new CancellationScope();
    scope.run(() => this.#pullAhead()).catch(() => {});
    try {
      await roll();
    } finally {
      scope.cancel();
    }
  }

  /** Makes sure that one node has its images. */
  async on(step: Step): Promise<void> {
    const { name } = step;
    const [pull] = pullOf(step);
    if (!pull || this.#pulled.has(name)) return;
    await this.#showing([pull], () =>
      waitFor(this.run, { summary: `pull on ${name}`, node: name, kind: 'reading' }, (act, call) =>
        act.pullImages(call, { pulls: [pull], ahead: false }),
      ),
    );
  }

  async #pullAhead(): Promise<void> {
    for (;;) {
      await condition(() => this.#untried(AHEAD / 2).length > 0);
      const steps = this.#untried(2 * AHEAD).slice(0, AHEAD);
      for (const { name } of steps) this.#tried.add(name);
      const pulls = steps.flatMap(pullOf);
      if (pulls.length === 0) continue;
      const call = { ...this.run.call(), holdMs: AHEAD_HOLD_MS, quietMs: AHEAD_HOLD_MS };
      const outcome = await activities('pull ahead').pullImages(call, { pulls, ahead: true });
      this.#note(pulls, outcome.kind === 'done' ? outcome.value : []);
    }
  }

  /** Of the next few nodes, those on which no pull has been tried. */
  #untried(next: number): Step[] {
    return this.#steps.slice(0, next).filter(({ name }) => !this.#tried.has(name));
  }

  get #steps(): Step[] {
    return this.stage.nodes;
  }

  async #showing(pulls: Pull[], pull: () => Promise<string[]>): Promise<void> {
    const { run } = this;
    const names = pulls.map(({ node }) => node.name);
    for (const name of names) run.setStep(name, 'pulling');
    try {
      this.#note(pulls, await pull());
    } finally {
      for (const name of names) run.clearStep(name);
    }
  }

  #note(tried: Pull[], pulled: string[]): void {
    for (const { node } of tried) this.#tried.add(node.name);
    for (const name of pulled) this.#pulled.add(name);
  }
}

function pullOf(step: Step): Pull[] {
  const node = refOf(step);
  if (!('images' in step)) return step.image ? [{ node, images: { installer: step.image } }] : [];
  // kube-proxy is a DaemonSet, so the control planes that name its image are not where it is needed.
  const { 'kube-proxy': _, ...images } = step.images;
  return step.unread ? [] : [{ node, images }];
}

function withEveryImage(pulls: Pull[]): Pull[] {
  const seen = new Set<string>();
  return pulls.filter(({ images }, index) => {
    const before = seen.size;
    for (const image of Object.values(images)) seen.add(image);
    return index < AHEAD || seen.size > before;
  });
}
