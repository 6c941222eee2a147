import { createInterface } from 'node:readline/promises';
import type { Command } from 'commander';
import { ExitCode, ExitError } from '../exit.js';
import { addClusterOptions, addExamples, type ClusterOptions } from '../options.js';
import { plainLine } from '../render/text.js';

interface UnlockOptions extends ClusterOptions {
  yes?: boolean;
}

export function registerUnlock(program: Command): void {
  const command = program
    .command('unlock')
    .summary('clear the lock of a run that is gone for good')
    .description(
      'Shows who holds the lock on a cluster, and clears it. A run that is still alive then fails at its next step. ' +
        'Claims on nodes stay, for the next run to take over. Needs no Temporal.',
    )
    .argument('<cluster>')
    .option('-y, --yes', 'do not ask');
  addExamples(addClusterOptions(command), 'belay unlock prod').action(unlock);
}

async function unlock(cluster: string, options: UnlockOptions): Promise<void> {
  const [{ Clusters }, { clearLock, readLock }, { hasStatus }, { activitySettingsOf, parseSettings }] =
    await Promise.all([
      import('../../operations/clusters.js'),
      import('../../kubernetes/lease.js'),
      import('../../kubernetes/errors.js'),
      import('../../worker/settings.js'),
    ]);
  const clusters = new Clusters(activitySettingsOf(parseSettings(options)));
  try {
    const { kubernetes } = await clusters.open(cluster);
    const lock = await readLock(kubernetes);
    console.log(plainLine(lock ? `${cluster} is locked by ${lock.description}.` : `${cluster} is not locked.`));
    if (!lock) return;
    if (!options.yes) await confirm();
    await clearLock(kubernetes, lock).catch((error: unknown) => {
      if (!hasStatus(error, 409)) throw error;
      throw new ExitError(ExitCode.failed, 'The lock has just changed hands, so it was left alone.');
    });
    console.log('Unlocked.');
  } finally {
    await clusters.close();
  }
}

async function confirm(): Promise<void> {
  if (!process.stdin.isTTY) throw new ExitError(ExitCode.badInput, 'The lock was left alone. Add --yes to clear it.');
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const closed = new Promise<string>((resolve) => terminal.once('close', () => resolve('')));
  const answer = await Promise.race([terminal.question('Clear it? [y/N] ').catch(() => ''), closed]);
  terminal.close();
  if (!/^y(es)?$/i.test(answer.trim())) throw new ExitError(ExitCode.failed, 'The lock was left alone.');
}
