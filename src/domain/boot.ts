import type { Claim } from './claim.js';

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
  | { kind: 'rolled-back' | 'wrong-schematic'; running: string; wanted: string }
  | { kind: 'upgraded' };

/** Judges a node that has a new boot ID. */
export function judgeBoot(boot: Boot, target: Pick<Claim, 'version' | 'schematic' | 'from'>): BootVerdict {
  // A staged upgrade boots the old version once more on its way, so only a running node has a final version.
  if (boot.stage !== 'running') return { kind: 'booting', unmet: [`its stage is ${boot.stage}`, ...boot.unmet] };
  if (boot.version !== target.version) return { kind: 'rolled-back', running: boot.version, wanted: target.version };
  if (target.schematic && boot.schematic !== target.schematic) {
    // Where only the schematic was to change, it is all that can tell the old system from the new.
    const running = `the schematic ${boot.schematic ?? '(none)'}`;
    return {
      kind: target.from === target.version ? 'rolled-back' : 'wrong-schematic',
      running,
      wanted: target.schematic,
    };
  }
  return boot.ready ? { kind: 'upgraded' } : { kind: 'booting', unmet: boot.unmet };
}
