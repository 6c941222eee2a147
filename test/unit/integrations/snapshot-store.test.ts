import { createHash, randomBytes } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { describe, expect, it } from 'vitest';
import { SnapshotCorrupt, SnapshotStore } from '../../../src/integrations/snapshot-store.js';
import { scratchDirectory } from '../../support/scratch.js';

const database = randomBytes(4096);
const snapshot = Buffer.concat([database, createHash('sha256').update(database).digest()]);

async function* inChunks(bytes: Buffer, size: number) {
  for (let at = 0; at < bytes.length; at += size) yield bytes.subarray(at, at + size);
}

describe('the snapshot store', () => {
  it.each([7, 32, 4096, 4100, 10_000])('finds the checksum in chunks of %i bytes', async (size) => {
    const path = await new SnapshotStore(scratchDirectory(), 'prod').save('run', inChunks(snapshot, size));
    expect(readFileSync(path).equals(snapshot)).toBe(true);
  });

  it.each([
    ['empty', Buffer.alloc(0)],
    ['cut short', snapshot.subarray(0, -1)],
    ['damaged', Buffer.concat([Buffer.from([~snapshot[0]]), snapshot.subarray(1)])],
  ])('keeps nothing of a snapshot that is %s', async (_, bytes) => {
    const store = new SnapshotStore(scratchDirectory(), 'prod');
    await expect(store.save('run', inChunks(bytes, 1000))).rejects.toThrow(SnapshotCorrupt);
    expect(readdirSync(store.directory)).toEqual([]);
  });

  it.each(['..', '../other', 'arn:cluster/prod'])('keeps the cluster %s inside its directory', (cluster) => {
    expect(dirname(new SnapshotStore('/snapshots', cluster).directory)).toBe('/snapshots');
  });
});
