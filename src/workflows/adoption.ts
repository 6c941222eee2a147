import type { Adoption } from '../activities/cluster/planning.js';
import { fly, type Landing } from './flight.js';
import { seeKubeletThrough } from './kubernetes-hop.js';
import type { Run } from './run.js';
import type { Flight } from './state.js';
import { seeThrough } from './talos-node.js';

/**
 * Deals with nodes that were left in flight, whatever this run's target: those past their point of no return are
 * seen through, and the others released. What they need after that is for the next plan to say.
 */
export async function adopt(run: Run, adoptions: Adoption[]): Promise<void> {
  const land = (adoption: Adoption) =>
    fly(run, adoption.node, (flight) => finish(run, adoption, flight)).catch((error: unknown) => {
      run.failing = true;
      throw error;
    });
  // Two control planes could pass the etcd gate at the same moment, so they take turns.
  const controlPlanes = async () => {
    for (const adoption of adoptions.filter(({ node }) => node.role === 'controlplane')) await land(adoption);
  };
  const workers = adoptions.filter(({ node }) => node.role === 'worker').map(land);
  for (const landing of await Promise.allSettled([controlPlanes(), ...workers])) {
    if (landing.status === 'rejected') throw landing.reason;
  }
}

async function finish(run: Run, { node, claim }: Adoption, flight: Flight): Promise<Landing> {
  flight.standing = claim.sent ? 'committed' : 'claimed';
  if (!claim.sent) return 'again';
  if (claim.purpose === 'kubelet') await seeKubeletThrough(run, node, claim.image, flight);
  else if (!(await seeThrough(run, node, flight))) return 'again';
  run.countStep({ kind: claim.purpose === 'talos' ? 'talos' : 'kubernetes', to: claim.version });
  return 'done';
}
