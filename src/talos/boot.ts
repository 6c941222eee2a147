import type { Boot } from '../domain/node/boot.js';
import type { Machine } from './machine.js';
import { MachineStatus, Nodename } from './resources.js';

/** Which boot a node is on, and its stage in it. */
export async function readStage(machine: Machine): Promise<Pick<Boot, 'id' | 'stage' | 'ready' | 'unmet'>> {
  // The ID is read first: should the node reboot in between, the old version must not be taken for the new boot's.
  const id = await machine.bootId();
  const { stage = 'unknown', ready = false, unmet = [] } = (await machine.get(MachineStatus, 'machine')) ?? {};
  return { id, stage, ready, unmet };
}

export async function readBoot(machine: Machine): Promise<Boot> {
  const stage = await readStage(machine);
  const [version, schematic, name] = await Promise.all([
    machine.version(),
    machine.schematic(),
    machine.get(Nodename, 'nodename'),
  ]);
  return { ...stage, version, schematic, nodename: name?.nodename };
}
