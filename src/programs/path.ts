import { execFile } from 'node:child_process';
import { access, constants } from 'node:fs/promises';
import { delimiter, resolve } from 'node:path';
import { promisify } from 'node:util';
import semver from 'semver';
import type { Program } from './catalog.js';

export const run = promisify(execFile);

export function isExecutable(file: string): Promise<boolean> {
  return access(file, constants.X_OK).then(
    () => true,
    () => false,
  );
}

/** Every copy of the commands on a PATH, those of the first command first. */
export async function which(commands: string[], path: string): Promise<string[]> {
  const directories = path.split(delimiter).filter(Boolean);
  const files = commands.flatMap((command) => directories.map((directory) => resolve(directory, command)));
  const present = await Promise.all(files.map(isExecutable));
  return files.filter((_, index) => present[index]);
}

export async function findOnPath(program: Program, path: string): Promise<string | undefined> {
  for (const file of await which([program.command, ...(program.debian ? [program.debian.command] : [])], path)) {
    if (await versionFits(file, program)) return file;
  }
  return undefined;
}

async function versionFits(file: string, { probe }: Program): Promise<boolean> {
  try {
    const { stdout, stderr } = await run(file, probe.args, { timeout: 30_000 });
    const output = stdout + stderr;
    const version = /\d+\.\d+\.\d+/.exec(probe.after ? (output.split(probe.after)[1] ?? '') : output);
    return version !== null && semver.satisfies(version[0], probe.fits);
  } catch {
    return false;
  }
}
