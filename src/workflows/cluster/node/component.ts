import type { Component } from '../../../api/plan.js';
import type { Change } from '../record.js';
import type { Run } from '../run.js';
import { waitFor } from '../waits/wait-for.js';
import { intentOf, skipRuleOf } from './options.js';
import type { Verdict } from './parts.js';

/** The image is set apart from being verified, so that an operator who restores the old one is not overruled. */
export async function setAndVerify(run: Run, change: Change, component: Component): Promise<Verdict> {
  const { node, image = '', previous, scheduler, from } = change;
  const options = { subject: component, node: node.name, onSkip: skipRuleOf(change) };

  if (!change.applied) {
    const set = await waitFor(run, { for: 'configure', ...options }, (activities, call) =>
      activities.applyComponent(call, { ...intentOf(run, change), part: component }),
    );
    if (set !== 'set') return set;
    run.record.advance(change, { applied: true });
  }
  return waitFor(run, { for: 'update', ...options }, (activities, call) =>
    activities.verifyComponent(call, { node, component, image, previous, scheduler, from }),
  );
}
