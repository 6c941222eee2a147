import { createReadStream } from 'node:fs';
import type { Readable } from 'node:stream';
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

/** Reads up to 1 MiB of text, with `\n` for every line ending. It stops at the limit, so an endless pipe is safe. */
export async function readText(name: string, stream: Readable = createReadStream(name)): Promise<string> {
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of stream as AsyncIterable<Buffer>) {
      size += chunk.length;
      if (size > MAX_BYTES) break;
      chunks.push(chunk);
    }
  } catch (error) {
    const code = error instanceof Error && 'code' in error ? String(error.code) : '';
    throw new FileFault(`${name}: ${CAUSES[code] ?? messageOf(error)}`);
  }
  if (size > MAX_BYTES) throw new FileFault(`${name}: The file is larger than the limit of 1 MiB.`);
  return decode(name, Buffer.concat(chunks)).replace(/\r+\n|\r/g, '\n');
}

function decode(name: string, bytes: Buffer): string {
  // Windows PowerShell's `>` writes UTF-16 with a byte order mark.
  const encoding = { fffe: 'utf-16le', feff: 'utf-16be' }[bytes.toString('hex', 0, 2)] ?? 'utf-8';
  const text = new TextDecoder(encoding).decode(bytes);
  const stray = text.search(/\0|\uFFFD/u);
  if (stray < 0) return text;
  const line = text.slice(0, stray).split('\n').length;
  throw new FileFault(`${name}:${line}: This is not UTF-8 text. Save the file as UTF-8.`);
}
