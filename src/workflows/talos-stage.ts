import type { TalosStage } from '../api/plan.js';
import { openStage } from './gates.js';
import { PrePull } from './pre-pull.js';
import { roll } from './roll.js';
import type { Run } from './run.js';
import { upgradeNode } from './talos-node.js';

export async function rollTalos(run: Run, stage: TalosStage): Promise<void> {
  const pulls = new PrePull(run, stage);
  if (!run.state.stageOpen) {
    await pulls.prove();
    await openStage(run);
    run.state.stageOpen = true;
  }

  await pulls.during(() =>
    roll(run, stage.nodes, {
      disruptive: true,
      work: (node, flight, slot) => upgradeNode(run, node, { flight, slot, pulls }),
      landed(node, landing) {
        stage.nodes = stage.nodes.filter((other) => other !== node);
        if (landing === 'done') run.countStep(stage);
      },
    }),
  );
}
