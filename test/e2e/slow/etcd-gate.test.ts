import { expect, it } from 'vitest';
import { Clusters } from '../../../src/operations/clusters.js';
import { checkCover, findControlPlanes } from '../../../src/operations/cover.js';
import { nodes, startTestLab } from '../../support/lab.js';

it('holds a control plane while another is on its way down, though every member is still healthy', async () => {
  await using lab = await startTestLab({ nodes: nodes(2), timing: { legacyDrain: '5m' } });
  await lab.deploy({ node: 'cp-1', replicas: 1, budget: { minAvailable: 1 } });
  const clusters = new Clusters({ talosconfig: lab.talosconfig });
  const gate = async () => {
    const cluster = await clusters.open('lab');
    return checkCover(cluster, lab.node('cp-2'), await findControlPlanes(cluster), true);
  };
  await expect.poll(gate).toEqual([]);

  await lab.talosctl('cp-1', 'upgrade', '--image=ghcr.io/siderolabs/installer:v1.12.7', '--force', '--wait=false');
  await expect.poll(gate).toMatchObject([{ node: 'cp-2', message: expect.stringContaining('cp-1 is upgrading') }]);
  await clusters.close();
}, 180_000);
