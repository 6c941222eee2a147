import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { loadContext } from '../../src/input/talosconfig.js';
import { TalosConnection } from '../../src/talos/connection.js';
import { Machine } from '../../src/talos/machine.js';
import { legacyUpgrade, pullImage } from '../../src/talos/upgrade.js';
import { startTestLab, type TestLab } from '../support/lab.js';

const INSTALLER = 'ghcr.io/siderolabs/installer:v1.13.9';
const UNREACHABLE = { finding: { reason: 'Unreachable' }, refused: false };

let lab: TestLab;
beforeAll(async () => {
  lab = await startTestLab({ talos: 'v1.12.6', timing: { pull: '5s' } });
});
afterAll(() => lab.close());

async function machine(name: string) {
  const connection = new TalosConnection(await loadContext(lab.talosconfig, 'lab'));
  onTestFinished(() => connection.close());
  return new Machine(connection, { name, address: lab.node(name).address });
}

/** The node goes silent as the call arrives, and the call is never served. */
function swallow(node: string, method: string) {
  const before = () => {
    onTestFinished(lab.silenceNode(node));
    return new Promise<never>(() => {});
  };
  lab.intercept({ node, method, times: 1, before });
}

it('waits for a slow call while its node answers', async () => {
  await expect(pullImage(await machine('w-1'), INSTALLER, 'system')).resolves.toBeUndefined();
});

it('gives up a pull whose connection has gone silent, and does not blame the registry', async () => {
  swallow('cp-1', 'ImagePull');
  await expect(pullImage(await machine('cp-1'), INSTALLER, 'system')).rejects.toMatchObject(UNREACHABLE);
});

it('gives up an upgrade that is lost behind the endpoint, and does not take that for a refusal', async () => {
  swallow('w-1', 'Upgrade');
  const upgrade = { image: INSTALLER, stage: false, force: false, rebootMode: 'default' } as const;
  await expect(legacyUpgrade(await machine('w-1'), upgrade, Date.now() + 5_000)).rejects.toMatchObject(UNREACHABLE);
});
