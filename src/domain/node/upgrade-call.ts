import { stagingRisk } from '../risks/matching.js';
import type { Risk } from '../risks/table.js';
import { hasLifecycleApi } from '../versions/version.js';
import type { KernelArgs } from './kernel-args.js';

/** How a node is asked to install. */
export interface UpgradeCall {
  api: 'legacy' | 'lifecycle';
  /** Legacy only: Talos installs during one more boot, and does not drain. */
  staged: boolean;
  /** The node has the lifecycle API, which would drop its configured kernel arguments. */
  keepsKernelArgs: boolean;
  /** The risk for which it is staged, though the request did not ask for that. */
  stagedFor?: Risk;
}

/** The plan explains this choice, and the install makes it again from a fresh reading. */
export function chooseUpgradeCall(
  running: string,
  kernelArgs: KernelArgs | undefined,
  asked: { api: 'auto' | 'legacy'; stage: boolean },
): UpgradeCall {
  const mayUseLifecycle = asked.api === 'auto' && hasLifecycleApi(running);
  // Only the legacy call hands `extraKernelArgs` to the installer: https://github.com/siderolabs/talos/issues/13967
  const keepsKernelArgs = mayUseLifecycle && kernelArgs?.source === 'config' && kernelArgs.configured.length > 0;
  if (mayUseLifecycle && !keepsKernelArgs) return { api: 'lifecycle', staged: false, keepsKernelArgs };
  const stagedFor = asked.stage ? undefined : stagingRisk(running);
  return { api: 'legacy', staged: asked.stage || stagedFor !== undefined, keepsKernelArgs, stagedFor };
}
