import type { RebootOptions } from '../activities/node/last-gates.js';
import { type NodeRef, refOf, type TalosStep } from '../api/plan.js';
import { claimAndDrain, drainOptions, release, step, stoppable } from './approach.js';
import type { Landing } from './flight.js';
import { takeSnapshot } from './gates.js';
import type { PrePull } from './pre-pull.js';
import type { Slot } from './roll.js';
import type { Run } from './run.js';
import type { Flight } from './state.js';

interface Passage {
  flight: Flight;
  slot: Slot;
  pulls: PrePull;
}

/** gates → claim and cordon → drain → gates again ║ install → reboot → verify → uncordon and release */
export async function upgradeNode(run: Run, planned: TalosStep, passage: Passage): Promise<Landing> {
  const node = refOf(planned);
  const { flight } = passage;

  if (flight.standing === 'unclaimed' || flight.standing === 'claimed') {
    const found = await approach(run, planned, passage);
    if (found === 'changed') return 'dropped';
    flight.standing = found;
  }
  // From here the node may boot the new version, so pause and abort must wait for it.
  if (flight.standing === 'committed' && (await seeThrough(run, node, flight))) return 'done';

  if (flight.standing === 'failed') {
    await step(run, 'await retry of', node, (act, call) => act.awaitRetry(call, node), { kind: 'committed' });
  }
  return 'again';
}

/** Brings a node to its point of no return, unless its claim shows that it is already past it. */
async function approach(run: Run, planned: TalosStep, { flight, slot, pulls }: Passage) {
  const node = refOf(planned);
  const { image, version, schematic } = planned;
  const from = run.node(node.name)?.talos ?? '';

  const found = await stoppable(run, node, () =>
    step(run, 'prepare', node, (act, call) => act.prepareNode(call, { step: planned, from })),
  );
  if (found !== 'ready') return found;
  if (!image) return 'changed';

  await stoppable(run, node, async () => {
    await pulls.on(planned);
    await passEtcdGate(run, node);
    if (node.role === 'controlplane') await takeSnapshot(run, node);
  });
  await claimAndDrain(run, node, { purpose: 'talos', image, version, schematic }, flight, slot);
  await stoppable(run, node, () => passEtcdGate(run, node));
  return 'committed';
}

/** Takes a node from its point of no return back into service. If that fails, `flight` says where it stands. */
export async function seeThrough(run: Run, node: NodeRef, flight: Flight): Promise<boolean> {
  const committed = { kind: 'committed' } as const;
  run.disturb();

  run.setStep(node.name, 'installing');
  const claim = await step(
    run,
    'install on',
    node,
    (act, call) => act.installNode(call, options(run, node)),
    committed,
  );
  if (typeof claim === 'string') return fallShort(flight, claim);

  run.setStep(node.name, 'rebooting');
  await step(run, 'reboot', node, (act, call) => act.rebootNode(call, { ...options(run, node), claim }), committed);

  run.setStep(node.name, 'verifying');
  const verdict = await step(run, 'verify', node, (act, call) => act.verifyNode(call, { node, claim }), committed);
  if (verdict !== 'verified') return fallShort(flight, verdict);

  await release(run, node, claim.image);
  run.setStep(node.name, 'done');
  Object.assign(run.node(node.name) ?? {}, { talos: claim.version });
  return true;
}

function fallShort(flight: Flight, found: 'failed' | 'unclaimed'): false {
  // A node that must start over may still have our cordon, so it lands as one that is claimed.
  flight.standing = found === 'failed' ? 'failed' : 'claimed';
  return false;
}

async function passEtcdGate(run: Run, node: NodeRef): Promise<void> {
  if (node.role !== 'controlplane') return;
  await step(run, 'check etcd for', node, (act, call) => act.awaitEtcd(call, options(run, node)), { kind: 'reading' });
}

/** A node can be adopted by a run that has no Talos target, and so no Talos options. */
function options(run: Run, node: NodeRef): RebootOptions {
  const { api = 'auto', stage = false, rebootMode = 'default' } = run.request.talos ?? {};
  const allowQuorumLoss = run.request.allow.includes('quorum-loss');
  return { node, api, stage, rebootMode, allowQuorumLoss, drain: drainOptions(run) };
}
