import { createReadStream } from 'node:fs';
import type { Readable } from 'node:stream';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { getStreamAsBuffer, MaxBufferError } from 'get-stream';
import { messageOf } from '../api/finding.js';

const MAX_BYTES = 1024 * 1024;

/** A file that cannot be read at all. Its message names the file, and the line where there is one. */
export class FileFault extends Error {
  override readonly name = 'FileFault';
}

const CAUSES: Record<string, string> = {
  ENOENT: 'There is no such file.',
  EISDIR: 'This is a directory, not a file.',
  EACCES: 'This user may not read the file.',
};

/** Reads up to 1 MiB of UTF-8, or of what its byte order mark says. It stops at the limit, so an endless pipe is safe. */
export async function readText(name: string, stream: Readable = createReadStream(name)): Promise<string> {
  try {
    return legacyHookDecode(await getStreamAsBuffer(stream, { maxBuffer: MAX_BYTES }), 'utf-8');
  } catch (error) {
    if (error instanceof MaxBufferError) throw new FileFault(`${name}: The file is larger than the limit of 1 MiB.`);
    const code = error instanceof Error && 'code' in error ? String(error.code) : '';
    throw new FileFault(`${name}: ${CAUSES[code] ?? messageOf(error)}`);
  }
}
