import type { Setback } from '../../../api/activities.js';
import type { Change } from '../record.js';
import type { Run } from '../run.js';
import { waitFor } from '../waits/wait-for.js';
import { rebootOptions } from './options.js';

export async function isStillAsPlanned(run: Run, { node, part, version, image, schematic, from }: Change) {
  const found = await waitFor(run, { for: 'prepare', node: node.name }, (activities, call) =>
    activities.prepareNode(call, { node, part, version, image, schematic, from }),
  );
  return found === 'ready';
}

/** install → reboot → verify */
export async function installAndVerify(run: Run, change: Change): Promise<'verified' | Setback> {
  const { node } = change;
  const claim =
    change.claim ??
    (await waitFor(run, { for: 'install', node: node.name }, (activities, call) =>
      activities.installNode(call, rebootOptions(run, node)),
    ));
  if (typeof claim === 'string') return claim;

  if (change.phase !== 'verifying') {
    run.record.advance(change, { phase: 'rebooting', claim });
    await waitFor(run, { for: 'reboot', node: node.name }, (activities, call) =>
      activities.rebootNode(call, { ...rebootOptions(run, node), claim }),
    );
  }

  run.record.advance(change, { phase: 'verifying' });
  return waitFor(run, { for: 'verify', node: node.name }, (activities, call) =>
    activities.verifyNode(call, { node, claim }),
  );
}
