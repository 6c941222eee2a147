import { drainRulesOf, isStaged } from '../../api/drain.js';
import type { Finding } from '../../api/finding.js';
import type { TalosStep } from '../../api/plan.js';
import { namesOf } from '../node/kernel-args.js';
import { chooseUpgradeCall, type UpgradeCall } from '../node/upgrade-call.js';
import type { ObservedNode } from '../observation.js';
import { forEachGroup } from '../planner/wording.js';
import type { Request } from '../request/request.js';

/** The call that each install of a plan will be. */
export function callsFor(steps: TalosStep[], nodes: ObservedNode[], request: Request) {
  const asked = { api: request.talos?.api ?? 'auto', stage: isStaged(request, nodes.length) };
  const byName = new Map(nodes.map((node) => [node.name, { running: node.talos, args: node.machine?.kernelArgs }]));
  return steps.flatMap(({ name, version }) => {
    const { running, args } = byName.get(name) ?? {};
    byName.set(name, { running: version, args });
    return running ? [{ name, args, ...chooseUpgradeCall(running, args, asked) }] : [];
  });
}

export function drainsByItself({ api, staged }: UpgradeCall): boolean {
  return api === 'legacy' && !staged;
}

/** Where a node is not upgraded in the way that its version or the request suggests, and what that entails. */
export function upgradeCalls(steps: TalosStep[], nodes: ObservedNode[], request: Request): Finding[] {
  const calls = callsFor(steps, nodes, request);
  return [
    ...forEachGroup(
      calls
        .filter(({ keepsKernelArgs }) => keepsKernelArgs)
        .map(({ name, args }) => [name, namesOf(args?.configured ?? []).join(', ')]),
      (names, args) => ({
        reason: 'LegacyUpgrade',
        message:
          `Belay upgrades ${names} by the legacy call. On GRUB, the lifecycle API would drop the kernel arguments in ` +
          `machine.install.extraKernelArgs (${args}).`,
      }),
    ),
    ...forEachGroup(
      calls.flatMap(({ name, stagedFor }) => (stagedFor ? [[name, stagedFor] as const] : [])),
      (names, { talos: releases, harm, source }) => ({
        reason: 'StagedUpgrade',
        message: `Belay stages the upgrade of ${names}, at the cost of one more boot: Talos ${releases} ${harm}. See ${source}`,
      }),
    ),
    ...legacyDrain(calls, nodes.length, request),
  ];
}

function legacyDrain(calls: UpgradeCall[], size: number, request: Request): Finding[] {
  if (isStaged(request, size)) {
    if (request.talos?.stage || !calls.some(({ api }) => api === 'legacy')) return [];
    const message =
      'Belay stages the legacy upgrade call, at the cost of one more boot: its own drain would evict the pods that Belay spares.';
    return [{ reason: 'StagedUpgrade', message }];
  }
  const rules = drainRulesOf(request, size);
  const undrained = 'but the legacy upgrade call drains by itself, and gives disruption budgets only 5 minutes';
  const surprise =
    (!rules && `Belay does not drain a cluster of one node without drain.singleNode, ${undrained}`) ||
    (!request.drain.enabled && `drain.enabled is false, ${undrained}`) ||
    (request.drain.podSelector !== '' &&
      'drain.podSelector spares some pods, but the legacy upgrade call then evicts them');
  if (!surprise || !calls.some(drainsByItself)) return [];
  const message = `${surprise}. Set talos.stage to keep Talos from draining, at the cost of one more boot.`;
  return [{ reason: 'LegacyDrain', message }];
}
