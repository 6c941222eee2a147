import type { Program } from './catalog.js';
import { unpackDebian } from './debian.js';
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
    install: (prefix) => installRelease(program, prefix, env),
  });
  return sources;
}
