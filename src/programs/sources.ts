import { mkdir, readdir, rm, symlink } from 'node:fs/promises';
import { join } from 'node:path';
import type { Program } from './catalog.js';
import { run, which } from './path.js';
import { installRelease } from './release.js';

export interface Source {
  name: string;
  /** Whether it also installs the other programs of the same package. */
  bringsSiblings?: boolean;
  /** Creates `prefix`, with the program in `prefix/bin`. */
  install(prefix: string): Promise<unknown>;
}

/** The places that this machine can get a program from, best first. */
export async function sourcesOf(program: Program, env: NodeJS.ProcessEnv): Promise<Source[]> {
  const [conda] = await which(['micromamba', 'mamba', 'conda'], env.PATH ?? '');
  const [apt] = await which(['apt-get'], env.PATH ?? '');
  const { debian, command } = program;
  const sources: Source[] = [];
  if (conda && program.conda) {
    const args = ['create', '--yes', '--quiet', '--override-channels', '--channel', 'conda-forge'];
    const spec = `${program.conda}=${program.version}`;
    sources.push({
      name: 'conda-forge',
      bringsSiblings: true,
      install: (prefix) => run(conda, [...args, '--prefix', prefix, spec], { env }),
    });
  }
  if (apt && debian) sources.push({ name: 'apt', install: (prefix) => unpackDebian(apt, debian, command, prefix) });
  sources.push({
    name: "its maker's release",
    install: (prefix) => installRelease(program, prefix, env.BELAY_DOWNLOAD_MIRROR),
  });
  return sources;
}

/** Unpacks a package without installing it. apt gets package lists of its own, so that this needs no root. */
async function unpackDebian(
  apt: string,
  debian: NonNullable<Program['debian']>,
  command: string,
  prefix: string,
): Promise<void> {
  const scratch = join(prefix, 'apt');
  await mkdir(join(scratch, 'lists', 'partial'), { recursive: true });
  const options = ['-qq', '-o', `Dir::State::Lists=${join(scratch, 'lists')}`, '-o', `Dir::Cache=${scratch}`];
  await run(apt, [...options, 'update']);
  const download = (name: string) => run(apt, [...options, 'download', name], { cwd: scratch });
  const [newest, older] = debian.packages;
  await download(newest).catch((error: unknown) => (older ? download(older) : Promise.reject(error)));
  for (const file of await readdir(scratch)) {
    if (file.endsWith('.deb')) await run('dpkg-deb', ['--extract', join(scratch, file), prefix]);
  }
  await rm(scratch, { recursive: true });
  await mkdir(join(prefix, 'bin'), { recursive: true });
  await symlink(join('..', 'usr', 'bin', debian.command), join(prefix, 'bin', command));
}
