import { expect, it } from 'vitest';
import { Boots } from '../../../src/talos/boot.js';
import { MachineStatus, MachineType } from '../../../src/talos/resources.js';

function machineThat(state) {
  return {
    callee: { address: state.address },
    bootId: async () => state.id,
    identify: async () => state,
    list: async () => [],
    get: async (kind) => (kind === MachineType ? 'worker' : kind === MachineStatus ? state : {}),
  };
}

const RUNNING = { address: '10.0.0.1', id: 'a', stage: 'running', platform: 'metal', version: 'v1.12.6' };

it.each([
  ['is remembered for the boot', {}, {}, 'v1.12.6'],
  ['is read again after a boot', {}, { id: 'b' }, 'v1.13.9'],
  ['is not taken from another machine', {}, { address: '10.0.0.2' }, 'v1.13.9'],
  ['is not remembered while it boots', { stage: 'booting' }, {}, 'v1.13.9'],
  ['is not remembered of a container, which has the boot ID of its host', { platform: 'container' }, {}, 'v1.13.9'],
])('what a machine runs %s', async (_, first, then, version) => {
  const boots = new Boots();
  await boots.read(machineThat({ ...RUNNING, ...first }));
  const later = machineThat({ ...RUNNING, ...first, ...then, version: 'v1.13.9' });
  expect((await boots.facts(later)).version).toBe(version);
});
