/**
 * A run that took over from one of 0.1.0 has this key in its memo. Its value is `MigratedFrom`, so that whoever follows
 * the old run, which Temporal shows as terminated, can go on to the new one.
 */
export const MIGRATED_FROM = 'migratedFrom';

export interface MigratedFrom {
  firstRunId: string;
  runId: string;
  /** The last event of its history that went into the new run's state. */
  eventId: number;
}

/** Whether the run with this memo took over from `runId`, which may be the old run's first execution or its last. */
export function tookOverFrom(memo: Record<string, unknown> | undefined, runId: string): boolean {
  const from = memo?.[MIGRATED_FROM];
  return typeof from === 'object' && from !== null && Object.values(from).includes(runId);
}
