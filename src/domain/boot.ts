import type { Purpose } from './claim.js';

/** One reading of a running Talos. */
export interface Boot {
  id: string;
  version: string;
  schematic: string | undefined;
  /** The name under which its kubelet registers. */
  nodename: string | undefined;
  stage: string;
  ready: boolean;
  unmet: string[];
}

export type BootVerdict =
  | { kind: 'booting'; unmet: string[] }
  | { kind: 'rolled-back'; running: string }
  | { kind: 'wrong-schematic'; running: string | undefined }
  | { kind: 'upgraded' };

/** Judges a node that has a new boot ID. */
export function judgeBoot(boot: Boot, target: Pick<Purpose, 'version' | 'schematic'>): BootVerdict {
  // A staged upgrade boots the old version once more on its way, so only a running node has a final version.
  if (boot.stage !== 'running') return { kind: 'booting', unmet: [`its stage is ${boot.stage}`, ...boot.unmet] };
  if (boot.version !== target.version) return { kind: 'rolled-back', running: boot.version };
  if (target.schematic && boot.schematic !== target.schematic) {
    return { kind: 'wrong-schematic', running: boot.schematic };
  }
  return boot.ready ? { kind: 'upgraded' } : { kind: 'booting', unmet: boot.unmet };
}
