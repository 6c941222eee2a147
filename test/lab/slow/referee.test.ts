import { afterAll, beforeAll, expect, it } from 'vitest';
import { ApplyConfigurationRequest_Mode as Mode } from '../../../src/gen/machine/machine_pb.js';
import { nodes, startTestLab, type TestLab } from '../../support/lab.js';
import { barePod } from '../../support/pods.js';
import { stock, wire } from '../wire.js';

let lab: TestLab;
beforeAll(async () => {
  lab = await startTestLab({ nodes: nodes(1, 1), timing: { legacyDrain: '500ms' } });
});
afterAll(() => lab.close());

async function rulesBrokenBy(misuse: () => Promise<unknown>) {
  const before = lab.report().violations.length;
  await misuse();
  return lab
    .report()
    .violations.slice(before)
    .map(({ rule }) => rule);
}

async function upgrade(node: string, image: string) {
  await wire(lab, node).upgrade(image);
  await lab.untilBooted(node);
}

async function setKubelet(node: string, version: string) {
  await wire(lab, node).apply(
    (await lab.machineConfig(node)).replace(/kubelet:v[\d.]+/, `kubelet:${version}`),
    Mode.NO_REBOOT,
  );
  await expect.poll(() => lab.node(node).kubelet).toBe(version);
}

it("calls disruption-budget when Talos' own drain gives up on a budget", async () => {
  await lab.addNode('db');
  await lab.deploy({ name: 'pg', replicas: 1, budget: { minAvailable: 1 }, node: 'db' });
  expect(await rulesBrokenBy(() => upgrade('db', stock('v1.12.7')))).toEqual(['disruption-budget']);
});

it('says nothing of a guarded pod that was evicted', async () => {
  await lab.addNode('front');
  await lab.deploy({ replicas: 1, node: 'front' });
  expect(await rulesBrokenBy(() => upgrade('front', stock('v1.12.7')))).toEqual([]);
});

it.each([
  [1, 0, []],
  [2, 1, ['disruption-budget', 'disruption-budget']],
])('judges %i pods with no controller by their budget, which needs %i', async (count, minAvailable, rules) => {
  const node = `pets-${count}`;
  await lab.addNode(node);
  for (let pet = 1; pet <= count; pet++) {
    await barePod(lab, {
      name: `${node}-${pet}`,
      app: node,
      node,
      budget: pet === count ? { minAvailable } : undefined,
    });
  }
  expect(await rulesBrokenBy(() => upgrade(node, stock('v1.12.7')))).toEqual(rules);
});

it('calls image when a node loses its extensions or Secure Boot, but not for another schematic', async () => {
  const factory = (schematic: string) => `factory.talos.dev/metal-installer/${schematic.repeat(32)}:v1.12.7`;
  await lab.addNode('ext', { schematic: 'a1'.repeat(32), count: 2 });
  await lab.addNode('secure', { schematic: 'a1'.repeat(32), secureBoot: true });

  expect(await rulesBrokenBy(() => upgrade('ext-1', stock('v1.12.7')))).toEqual(['image']);
  expect(await rulesBrokenBy(() => upgrade('secure', factory('a1')))).toEqual(['image']);
  expect(await rulesBrokenBy(() => upgrade('ext-2', factory('b2')))).toEqual([]);
});

it('calls skew for a kubelet ahead of the API server, and for a Talos that cannot run the kubelet', async () => {
  await lab.addNode('ahead');
  await lab.addNode('behind', {
    configPatch: { machine: { kubelet: { image: 'ghcr.io/siderolabs/kubelet:v1.30.9' } } },
  });

  expect(await rulesBrokenBy(() => setKubelet('ahead', 'v1.34.3'))).toEqual(['skew']);
  expect(await rulesBrokenBy(() => upgrade('behind', stock('v1.13.9')))).toEqual(['skew']);
});

it('calls fallback-destroyed for a second install before a boot', async () => {
  await lab.addNode('twice', { talos: 'v1.13.2' });
  const node = wire(lab, 'twice');
  const image = await node.pull(stock('v1.13.9'));

  expect(await rulesBrokenBy(() => node.install(image))).toEqual([]);
  expect(await rulesBrokenBy(() => node.install(image))).toEqual(['fallback-destroyed']);
  await lab.removeNode('twice');
});

it('calls overlap when a kubelet changes while a node waits for its reboot', async () => {
  await lab.addNode('armed', { talos: 'v1.13.2' });
  const node = wire(lab, 'armed');
  await node.install(await node.pull(stock('v1.13.9')));
  expect(await rulesBrokenBy(() => setKubelet('w-1', 'v1.33.5'))).toEqual(['overlap']);

  await node.reboot();
  await lab.untilBooted('armed');
  expect(await rulesBrokenBy(() => setKubelet('w-1', 'v1.33.6'))).toEqual([]);
});

it('calls overlap when an OS upgrade moves a kubelet whose image is not pinned', async () => {
  await lab.addNode('unpinned', { talos: 'v1.10.7', configPatch: { machine: { kubelet: { image: null } } } });
  expect(lab.node('unpinned').kubelet).toBe('v1.33.4');

  expect(await rulesBrokenBy(() => upgrade('unpinned', stock('v1.10.9')))).toEqual(['overlap']);
  expect(lab.node('unpinned').kubelet).toBe('v1.33.6');
});
