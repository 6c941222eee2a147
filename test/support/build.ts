import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { lock } from 'proper-lockfile';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));

let building: Promise<void> | undefined;

/** A file in dist/, built first if the sources have changed. Tests of pure rules never pay for this. */
export async function built(file: string): Promise<string> {
  building ??= build();
  await building;
  return join(ROOT, 'dist', file);
}

async function build(): Promise<void> {
  const release = await lock(ROOT, {
    lockfilePath: join(tmpdir(), `belay-build-${createHash('sha256').update(ROOT).digest('hex').slice(0, 16)}.lock`),
    retries: { retries: 1200, factor: 1, minTimeout: 100 },
  });
  try {
    await promisify(execFile)(process.execPath, [join(ROOT, 'scripts/build.js'), '--if-stale']);
  } finally {
    await release();
  }
}
