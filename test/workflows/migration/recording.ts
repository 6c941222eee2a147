import { readFile } from 'node:fs/promises';
import { gunzipSync } from 'node:zlib';
import type { FakeCluster } from '../../support/fake-cluster.js';

export const DATABASE = new URL('0.1.0/temporal.db.gz', import.meta.url);
export const CLUSTERS = new URL('0.1.0/clusters.json.gz', import.meta.url);

export interface RecordedCluster extends FakeCluster {
  /** The hooks' Jobs, by `jobOf`. */
  jobs: Record<string, 'running' | 'complete'>;
}

/** Made of what a Job's name is made of, after the step that the Job is for. */
export function jobOf({ run }, { phase, hook, node, key }): string {
  return `${[phase, hook.name, node].filter(Boolean).join(' ')}/${run}/${key}`;
}

export async function readRecording(file: URL): Promise<Buffer> {
  return gunzipSync(await readFile(file));
}
