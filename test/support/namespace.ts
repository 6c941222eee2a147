import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import { cacheDirectory } from '../../src/programs/index.js';
import { built } from './build.js';
import { scratchDirectory } from './scratch.js';

const main = process.env.BELAY_MAIN ?? (await built('cli/main.js'));
/** When the first process of a PID namespace ends, so does all that it started. */
const UNSHARE = ['--map-root-user', '--net', '--mount', '--pid', '--kill-child', '--mount-proc'];

/**
 * Runs a shell script in an empty directory, with a network and mounts of its own, and stops at its first failure. It
 * has the command `belay`. It needs util-linux, iproute2 and user namespaces, but no root.
 */
export async function runInNamespace(script: string) {
  const home = scratchDirectory();
  const prelude = 'belay() { "$NODE" "$MAIN" "$@"; }; ip link set lo up';
  const child = spawn('unshare', [...UNSHARE, 'sh', '-ec', `${prelude}\n${script}`], {
    cwd: home,
    env: {
      PATH: `${process.env.PATH}:/usr/sbin`,
      HOME: home,
      NODE: process.execPath,
      MAIN: main,
      BELAY_CACHE_DIR: cacheDirectory(),
      BELAY_DOWNLOAD_MIRROR: process.env.BELAY_DOWNLOAD_MIRROR,
    },
  });
  onTestFinished(() => void child.kill('SIGKILL'));
  const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, 'close')]);
  return { code, stdout, stderr };
}
