import { z } from 'zod';
import { claimInstalls } from '../../api/stages.js';
import { splitImage } from '../installer/image-reference.js';
import { SCHEMATIC_ANNOTATION, schematicIn } from '../installer/names.js';
import type { Labels } from '../request/selector.js';
import { parseVersion } from '../versions/version.js';
import type { Claim } from './claim.js';
import { driftOf } from './expectation.js';

export const LAST_UPGRADE_ANNOTATION = 'talos-belay/last-upgrade';

const version = z.string().refine((text) => parseVersion(text) === text);
const system = z.object({ version, installer: z.string().optional() });

const lastUpgradeSchema = z.object({
  format: z.literal(1),
  /** The `firstExecutionRunId` of the run that sent the install or, once it is verified, of the one that saw to that. */
  run: z.string(),
  from: system,
  to: system,
  /** When the node was claimed, when its install was sent and when it was verified, by the worker's clock. */
  startedAt: z.string(),
  sentAt: z.string(),
  verifiedAt: z.string().optional(),
});

/** A Node's note of the last install of Talos that Belay sent it. It outlives the run, and Temporal's retention. */
export type LastUpgrade = z.infer<typeof lastUpgradeSchema>;

/** The note of an install that has passed its point of no return. */
export function lastUpgradeOf(claim: Claim | null | undefined): LastUpgrade | undefined {
  if (!claim?.sent || !claim.from || !claimInstalls(claim)) return undefined;
  const { run, from, fromImage, version, image, at, sent } = claim;
  const systems = { from: { version: from, installer: fromImage }, to: { version, installer: image } };
  return { format: 1, run, ...systems, startedAt: at, sentAt: sent.at };
}

/** No change waits on the note, so one that cannot be read counts as none. */
export function readLastUpgrade(annotations: Labels): LastUpgrade | undefined {
  const text = annotations[LAST_UPGRADE_ANNOTATION];
  try {
    return text === undefined ? undefined : lastUpgradeSchema.parse(JSON.parse(text));
  } catch {
    return undefined;
  }
}

/** The run that verified a Talos which the Node reports to have left again, the way that it came. */
export function runUndoneOn({
  annotations,
  talos,
}: {
  annotations: Labels;
  talos: string | undefined;
}): string | undefined {
  const last = readLastUpgrade(annotations);
  if (!last?.verifiedAt || talos === undefined) return undefined;
  // Where only the schematic changed, that is all that tells the two apart.
  const schematic =
    last.from.version === last.to.version ? schematicIn(splitImage(last.to.installer ?? '').repository) : undefined;
  const running = { version: talos, schematic: annotations[SCHEMATIC_ANNOTATION] };
  const drift = driftOf({ from: last.from.version, version: last.to.version, schematic }, running);
  return drift === 'back' ? last.run : undefined;
}
