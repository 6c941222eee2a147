import type { Role } from '../api/plan.js';
import type { Boot } from '../domain/node/boot.js';
import type { Machine } from './machine.js';
import { MachineStatus, Nodename } from './resources.js';
import { type BootFacts, readBootFacts } from './system.js';

type Stage = Pick<Boot, 'id' | 'stage' | 'ready' | 'unmet'>;

/** Which boot a node is on, and its stage in it. */
export async function readStage(machine: Machine): Promise<Stage> {
  // The ID is read first: should the node reboot in between, the old version must not be taken for the new boot's.
  const id = await machine.bootId();
  const { stage = 'unknown', ready = false, unmet = [] } = (await machine.get(MachineStatus, 'machine')) ?? {};
  return { id, stage, ready, unmet };
}

/**
 * Reads what only a boot can change once for each boot. Every answer starts with a fresh reading of the boot's ID, so
 * none is older than the question.
 */
export class Boots {
  /** By the machine's address. */
  readonly #last = new Map<string | undefined, BootFacts>();

  async read(machine: Machine): Promise<Boot & { role: Role; facts: BootFacts }> {
    const stage = await readStage(machine);
    const [facts, name] = await Promise.all([this.factsIn(machine, stage), machine.get(Nodename, 'nodename')]);
    const { version, schematic, role } = facts;
    return { ...stage, version, schematic, role, nodename: name?.nodename, facts };
  }

  async facts(machine: Machine): Promise<BootFacts> {
    return this.factsIn(machine, { id: await machine.bootId() });
  }

  /** For a caller that has just read the ID, and perhaps the stage after it. */
  async factsIn(machine: Machine, { id, stage }: { id: string; stage?: string }): Promise<BootFacts> {
    const { address } = machine.callee;
    const last = this.#last.get(address);
    if (last?.bootId === id) return last;
    const facts = await readBootFacts(machine, id);
    // A machine that is still booting may not have said all. A container has its host's boot ID, whatever it runs.
    if (stage === 'running' && facts.platform !== 'container') this.#last.set(address, facts);
    return facts;
  }
}
