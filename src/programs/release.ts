import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { chmod, mkdir, rename, rm, writeFile } from 'node:fs/promises';
import { join, posix } from 'node:path';
import { withoutLogin } from '../network/address.js';
import { causeOf } from '../network/failure.js';
import { fetchOutside, type Response } from '../network/fetch.js';
import type { Program } from './catalog.js';
import { run } from './path.js';

const DOWNLOAD_TIMEOUT_MS = 20 * 60_000;

/** Puts the maker's build in `prefix/bin`. With a mirror, `https://HOST/PATH` is fetched from `MIRROR/HOST/PATH`. */
export async function installRelease(program: Program, prefix: string, env: NodeJS.ProcessEnv): Promise<void> {
  const mirror = env.BELAY_DOWNLOAD_MIRROR?.replace(/\/$/, '');
  const release = program.release({ os: process.platform, arch: process.arch === 'x64' ? 'amd64' : process.arch });
  const get = (url: string) => download(mirror ? `${mirror}/${url.slice('https://'.length)}` : url, env);
  const name = posix.basename(release.url);
  const expected = checksumOf(name, await (await get(release.checksums)).text());

  const scratch = join(prefix, 'download');
  const file = join(scratch, name);
  await mkdir(scratch, { recursive: true });
  await writeFile(file, (await get(release.url)).body ?? '');
  if ((await sha256(file)) !== expected) throw new Error(`${name} does not match its published SHA-256`);
  if (release.member) await run('tar', ['-xzf', file, '-C', scratch, release.member]);

  const installed = join(prefix, 'bin', program.command);
  await mkdir(join(prefix, 'bin'));
  await rename(join(scratch, release.member ?? name), installed);
  await chmod(installed, 0o755);
  await rm(scratch, { recursive: true });
}

async function download(url: string, env: NodeJS.ProcessEnv): Promise<Response> {
  const signal = AbortSignal.timeout(DOWNLOAD_TIMEOUT_MS);
  const response = await fetchOutside(url, { signal }, env).catch((error: unknown) => {
    throw new Error(`cannot reach ${withoutLogin(url)} (${causeOf(error)})`);
  });
  if (!response.ok) throw new Error(`${withoutLogin(url)} answered ${response.status}`);
  return response;
}

/** Reads both the output of `sha256sum` and a file that holds a lone digest. */
function checksumOf(name: string, list: string): string {
  for (const line of list.trim().split('\n')) {
    const [digest = '', file = name] = line.trim().split(/\s+\*?/);
    if (posix.basename(file) === name && /^[\da-f]{64}$/.test(digest)) return digest;
  }
  throw new Error(`no checksum is published for ${name}`);
}

async function sha256(file: string): Promise<string> {
  const hash = createHash('sha256');
  const chunks: AsyncIterable<Buffer> = createReadStream(file);
  for await (const chunk of chunks) hash.update(chunk);
  return hash.digest('hex');
}
