import type { Finding } from '../../api/finding.js';
import type { TalosStep } from '../../api/plan.js';
import { namesOf } from '../node/kernel-args.js';
import { chooseUpgradeCall, type UpgradeCall } from '../node/upgrade-call.js';
import type { ObservedNode } from '../observation.js';
import { forEachGroup } from '../planner/wording.js';
import type { Request } from '../request/request.js';

/** Where a node is not upgraded in the way that its version or the request suggests, and what that entails. */
export function upgradeCalls(steps: TalosStep[], nodes: ObservedNode[], request: Request): Finding[] {
  const { talos } = request;
  if (!talos) return [];
  const byName = new Map(nodes.map((node) => [node.name, { running: node.talos, args: node.machine?.kernelArgs }]));
  const calls = steps.flatMap(({ name, version }) => {
    const { running, args } = byName.get(name) ?? {};
    byName.set(name, { running: version, args });
    return running ? [{ name, args, ...chooseUpgradeCall(running, args, talos) }] : [];
  });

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

function legacyDrain(calls: UpgradeCall[], size: number, { drain }: Request): Finding[] {
  const spared =
    (size === 1 && 'Belay does not drain a cluster of one node') ||
    (!drain.enabled && 'drain.enabled is false') ||
    (drain.podSelector !== '' && 'drain.podSelector spares some pods');
  if (!spared || !calls.some(({ api, staged }) => api === 'legacy' && !staged)) return [];
  const message =
    `${spared}, but the legacy upgrade call drains by itself, and overrides disruption budgets after 5 minutes. ` +
    'Set talos.stage to upgrade with no drain, at the cost of one more boot.';
  return [{ reason: 'LegacyDrain', message }];
}
