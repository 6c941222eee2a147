import { readdirSync, readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { parseScenario, readScenario } from '../../src/lab/scenario.js';

it('numbers a counted group, and keeps a single name as given', () => {
  const { nodes, timing } = parseScenario({
    talos: '1.11.6',
    timing: { reboot: '1m30s' },
    nodes: [
      { name: 'cp', role: 'controlplane', count: 2 },
      { name: 'gpu.example', role: 'worker', hostname: 'gpu', talos: 'v1.12.1' },
    ],
  });
  expect(nodes.map(({ name, hostname, talos }) => [name, hostname, talos])).toEqual([
    ['cp-1', 'cp-1', 'v1.11.6'],
    ['cp-2', 'cp-2', 'v1.11.6'],
    ['gpu.example', 'gpu', 'v1.12.1'],
  ]);
  expect(timing).toMatchObject({ pull: 0, install: 1000, reboot: 90_000, kubelet: 500, legacyDrain: 5000 });
});

it.each([
  ['kubernetes: 1.30', 'kubernetes: expected a full version'],
  ['talos: latest', 'talos: expected a full version'],
  ['talos: v1.8.4', 'talos: the lab simulates Talos 1.9 and later'],
  ['timing: { reboot: 5 }', 'timing.reboot: expected a duration'],
  ['node: []', 'Unrecognized key: "node"'],
  ['nodes: [{ name: w, role: worker }]', 'nodes: expected 1 to 7 control planes, found 0'],
  ['nodes: [{ name: CP, role: controlplane }]', 'nodes[0].name: expected a lower-case DNS name'],
  ['nodes: [{ name: a, role: controlplane, fault: fire }]', 'nodes[0].fault: Invalid option'],
  [
    'nodes: [{ name: a, role: controlplane, count: 1 }, { name: a-1, role: worker }]',
    'nodes: two nodes have the name a-1',
  ],
  [
    'nodes: [{ name: a, role: controlplane, secureBoot: true, bootloader: grub }]',
    'nodes[0].bootloader: Secure Boot needs sd-boot',
  ],
  ['nodes: [', 'Flow sequence'],
])('refuses %j, naming the file and the cause', (text, cause) => {
  expect(() => readScenario(text, 'lab.yaml')).toThrow(`lab.yaml: ${cause}`);
});

it.each(readdirSync('examples/lab'))('accepts the example %s', (file) => {
  const scenario = readScenario(readFileSync(`examples/lab/${file}`, 'utf8'), file);
  expect(parseScenario(scenario).nodes.length).toBeGreaterThan(0);
});
