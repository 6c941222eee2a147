import { CancellationScope, condition } from '@temporalio/workflow';
import type { Pull } from '../activities/pull.js';
import { type KubernetesNode, refOf, type Stage, type TalosStep } from '../domain/plan.js';
import type { Run } from './run.js';
import { activities, waitFor } from './waits.js';

/** How many nodes pull at once, and so how far the pulls run ahead of the roll. */
const AHEAD = 64;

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
    const pulls = withEveryImage(this.#remaining(this.stage.nodes.length));
    await this.#showing(pulls, () =>
      waitFor(this.run, patience, (act, call) =>
        act.pullImages(call, { pulls: pulls.filter(({ node }) => !this.run.isSkipped(node.name)), ahead: true }),
      ),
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
  async on(step: TalosStep | KubernetesNode): Promise<void> {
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
      await condition(() => this.#remaining(AHEAD / 2).some(({ node }) => !this.#tried.has(node.name)));
      const pulls = this.#remaining(2 * AHEAD)
        .filter(({ node }) => !this.#tried.has(node.name))
        .slice(0, AHEAD);
      const outcome = await activities('pull ahead').pullImages(this.run.call(), { pulls, ahead: true });
      this.#note(pulls, outcome.kind === 'done' ? outcome.value : []);
    }
  }

  #remaining(most: number): Pull[] {
    return this.stage.nodes.slice(0, most).flatMap(pullOf);
  }

  async #showing(pulls: Pull[], pull: () => Promise<string[]>): Promise<void> {
    const { run } = this;
    const names = pulls.map(({ node }) => node.name);
    for (const name of names) run.setStep(name, 'pulling');
    try {
      this.#note(pulls, await pull());
    } finally {
      for (const name of names) if (run.node(name)?.step === 'pulling') run.setStep(name, 'pending');
    }
  }

  #note(tried: Pull[], pulled: string[]): void {
    for (const { node } of tried) this.#tried.add(node.name);
    for (const name of pulled) this.#pulled.add(name);
  }
}

function pullOf(step: TalosStep | KubernetesNode): Pull[] {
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
