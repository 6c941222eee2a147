import { type Component, type KubernetesNode, type KubernetesStage, type NodeRef, refOf } from '../api/plan.js';
import { claimAndDrain, release, step, stoppable } from './approach.js';
import type { Landing } from './flight.js';
import { awaitTurn, openStage, takeSnapshot } from './gates.js';
import { catching, Removed, Skipped } from './interruptions.js';
import { PrePull } from './pre-pull.js';
import { roll, type Slot } from './roll.js';
import type { Run } from './run.js';
import type { Flight } from './state.js';
import { type Attempt, waitOrPass } from './waits.js';

/** Nothing may be newer than the oldest API server, so all of those go first. */
const CONTROL_PLANE: Component[] = ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler', 'kube-proxy'];

export async function rollKubernetes(run: Run, stage: KubernetesStage): Promise<void> {
  const { state } = run;
  const pulls = new PrePull(run, stage);
  if (!state.stageOpen) {
    await pulls.prove();
    await openStage(run);
    state.stageOpen = true;
  }

  await pulls.during(async () => {
    for (const component of CONTROL_PLANE) {
      for (const node of stage.nodes.filter(({ images }) => images[component])) {
        // Its image is only a guess, and nothing after it in the hop is legal without it.
        if (node.unread) return awaitReading(run, node);
        await updateControlPlane(run, stage, node, component);
      }
    }
    await roll(run, stage.nodes, {
      disruptive: run.request.kubernetes?.drain ?? false,
      work: (node, flight, slot) => updateKubelet(run, stage, node, { flight, slot, pulls }),
      landed: (node, landing) => strike(run, stage, node, 'kubelet', landing === 'done'),
    });
    if (stage.manifests) await syncManifests(run, stage);
    state.limits.unfinishedHop = undefined;
  });
}

async function updateControlPlane(run: Run, stage: KubernetesStage, planned: KubernetesNode, component: Component) {
  const node = refOf(planned);
  const { images, previous, withScheduler } = planned;
  const scheduler = withScheduler && component === 'kube-apiserver' ? images['kube-scheduler'] : undefined;
  const input = { node, component, image: images[component] ?? '', scheduler };
  const patience = { kind: 'committed', onSkip: 'never' } as const;

  // A step that was parked is in flight already, and is seen through like any other.
  const updating = run.isParked(`update ${component} on ${node.name}`);
  if (!updating && !run.isParked(`configure ${component} on ${node.name}`)) {
    await takeSnapshot(run, node);
    await awaitTurn(run);
  }
  run.state.limits.unfinishedHop = stage.to;
  run.disturb();
  run.setStep(node.name, 'updating');
  // An API server is applied apart from being verified, so that an operator who restores its image is not overruled.
  const applied = component === 'kube-apiserver';
  const configure: Attempt<null> = (act, call) => act.applyComponent(call, input);
  const update: Attempt<null> = (act, call) => act.updateComponent(call, { ...input, previous, applied });
  const work = run.whileBusy(async () => {
    if (applied && !updating) await step(run, `configure ${component} on`, node, configure, patience);
    await step(run, `update ${component} on`, node, update, patience);
    return true;
  });
  const updated = (await catching(Removed, work)) ?? false;
  run.setStep(node.name, updated ? 'pending' : 'removed');
  strike(run, stage, planned, component, updated);
}

async function updateKubelet(
  run: Run,
  stage: KubernetesStage,
  planned: KubernetesNode,
  { flight, slot, pulls }: { flight: Flight; slot: Slot; pulls: PrePull },
): Promise<Landing> {
  const node = refOf(planned);
  const image = planned.images.kubelet ?? '';
  if (flight.standing !== 'committed') {
    if (planned.unread) return stoppable(run, node, () => awaitReading(run, node)).then(() => 'dropped');
    await stoppable(run, node, () => pulls.on(planned));
    if (run.request.kubernetes?.drain) {
      await claimAndDrain(run, node, { purpose: 'kubelet', image, version: stage.to }, flight, slot);
    }
  }
  run.state.limits.unfinishedHop = stage.to;
  await seeKubeletThrough(run, node, image, flight);
  Object.assign(run.node(node.name) ?? {}, { kubelet: stage.to });
  return 'done';
}

/** The config change is a kubelet's point of no return. */
export async function seeKubeletThrough(run: Run, node: NodeRef, image: string, flight: Flight): Promise<void> {
  const committed = { kind: 'committed' } as const;
  const claimed = flight.standing === 'claimed';
  if (claimed) await step(run, 'commit', node, (act, call) => act.commitClaim(call, node), committed);
  const mayHoldClaim = flight.standing !== 'unclaimed';
  flight.standing = 'committed';
  run.disturb();
  run.setStep(node.name, 'updating');
  await step(
    run,
    'update kubelet on',
    node,
    (act, call) => act.updateComponent(call, { node, component: 'kubelet', image }),
    committed,
  );
  if (mayHoldClaim) await release(run, node, image);
  run.setStep(node.name, 'done');
}

async function syncManifests(run: Run, stage: KubernetesStage): Promise<void> {
  await awaitTurn(run);
  const { manifests } = run.request.kubernetes ?? {};
  if (!manifests) return;
  const input = { nodes: run.state.controlPlanes, version: stage.to, manifests };
  const warnings = await run.whileBusy(() =>
    waitOrPass(run, { summary: 'sync manifests', kind: 'committed' }, (act, call) => act.syncManifests(call, input)),
  );
  if (warnings) {
    run.warn(...warnings);
    run.countStep(stage);
  } else {
    run.state.limits.skipManifests = true;
  }
}

/** Waits for a node that could not be read when the plan was made. The next plan then knows its images. */
async function awaitReading(run: Run, node: NodeRef): Promise<void> {
  const reached = step(run, 'reach', node, (act, call) => act.reachNode(call, node), { kind: 'reading' });
  await catching(Skipped, catching(Removed, reached));
}

/** Takes a step out of what is left of the hop. */
function strike(run: Run, stage: KubernetesStage, node: KubernetesNode, component: Component, done: boolean): void {
  const { [component]: _struck, ...images } = node.images;
  node.images = images;
  if (Object.keys(images).length === 0) stage.nodes = stage.nodes.filter((other) => other !== node);
  if (done) run.countStep(stage);
}
