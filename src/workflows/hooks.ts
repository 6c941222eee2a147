import type { PollOptions } from '../api/outcome.js';
import type { Hook, HookPhase } from '../api/request.js';
import { Stopped } from './interruptions.js';
import type { Run } from './run.js';
import type { HookSpan } from './state.js';
import { type Act, tryFor, waitFor, waitOrPass } from './waits.js';

/** Beyond a Job's own deadline, for Kubernetes to notice it. */
const GRACE_MS = 60_000;

/**
 * Runs the before hooks of the run, or of one node, unless they have run. From here the after hooks are owed. Pause
 * and abort wait for a hook, since one that was left running could undo the work of its after hook.
 */
export async function openHooks(run: Run, node?: string): Promise<void> {
  const span = run.state.hooks.find((open) => open.node === node) ?? newSpan(run, node);
  const wait = node ? waitFor : waitOrPass;
  const phase = node ? 'beforeNode' : 'beforeRun';
  for (const name of span.before) {
    const hook = run.request.hooks[phase].find((candidate) => candidate.name === name);
    if (hook) {
      const { patience, attempt } = hookStep(span, phase, hook);
      await run.whileBusy(() => wait(run, { ...patience, kind: 'committed' }, attempt));
    }
    span.before = span.before.slice(1);
    if (run.aborting) throw new Stopped();
  }
}

/** Runs the after hooks that are owed for the run, or for one node. One that fails is a warning. */
export async function closeHooks(run: Run, node?: string): Promise<void> {
  const span = run.state.hooks.find((open) => open.node === node);
  if (!span) return;
  for (const hook of span.after) {
    const { patience, attempt } = hookStep(span, node ? 'afterNode' : 'afterRun', hook);
    await run.whileBusy(() => tryFor(run, patience, attempt));
    span.after = span.after.slice(1);
  }
  run.state.hooks = run.state.hooks.filter((open) => open !== span);
}

export async function closeNodeHooks(run: Run): Promise<void> {
  await Promise.all(run.state.hooks.flatMap(({ node }) => (node ? closeHooks(run, node) : [])));
}

function newSpan(run: Run, node: string | undefined): HookSpan {
  const { state } = run;
  const { hooks } = run.request;
  const from = node ? run.node(node) : undefined;
  const stage = node && state.stage ? { [state.stage.kind]: state.stage.to } : {};
  const span = {
    key: `${++state.hookSpans}`,
    node,
    versions: { ...state.target, ...stage, fromTalos: from?.talos, fromKubelet: from?.kubelet },
    before: (node ? hooks.beforeNode : hooks.beforeRun).map(({ name }) => name),
    after: [...(node ? hooks.afterNode : hooks.afterRun)],
  };
  state.hooks.push(span);
  return span;
}

function hookStep({ key, node, versions }: HookSpan, phase: HookPhase, hook: Hook) {
  const summary = `${phase} hook ${hook.name}${node ? ` for ${node}` : ''}`;
  return {
    patience: { summary, node, timeoutMs: hook.activeDeadlineSeconds * 1000 + GRACE_MS },
    attempt: (act: Act, call: PollOptions) => act.runHook(call, { hook, phase, key, node, versions }),
  };
}
