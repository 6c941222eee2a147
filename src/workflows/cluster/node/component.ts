import type { Component } from '../../../api/plan.js';
import type { Change } from '../record.js';
import type { Run } from '../run.js';
import { waitFor } from '../waits/wait-for.js';

/** The image is set apart from being verified, so that an operator who restores the old one is not overruled. */
export async function setAndVerify(
  run: Run,
  change: Change,
  component: Component,
  onSkip: 'node' | 'never',
): Promise<'verified'> {
  const { node, image = '', previous, scheduler } = change;
  const step = { node, component, image, previous, scheduler };
  const options = { subject: component, node: node.name, onSkip };

  if (!change.applied) {
    if (change.claimed) {
      await waitFor(run, { for: 'commit', node: node.name }, (activities, call) => activities.commitClaim(call, node));
    }
    await waitFor(run, { for: 'configure', ...options }, (activities, call) => activities.applyComponent(call, step));
    run.record.advance(change, { applied: true });
  }
  await waitFor(run, { for: 'update', ...options }, (activities, call) => activities.verifyComponent(call, step));
  return 'verified';
}
