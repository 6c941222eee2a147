import { Command } from 'commander';
import { registerWorker } from '../../src/cli/commands/worker.js';
import { parseSettings } from '../../src/worker/settings.js';

/** What `belay worker` makes of an environment. A BELAY_ variable that it would ignore is an error. */
export function settingsFrom(environment: Record<string, string>) {
  const program = new Command();
  registerWorker(program);
  const options = program.commands.flatMap((command) => command.options);
  const given = Object.entries(environment)
    .filter(([name]) => name.startsWith('BELAY_'))
    .map(([name, value]) => {
      const option = options.find(({ envVar }) => envVar === name);
      if (!option) throw new Error(`The worker does not read ${name}`);
      return [option.attributeName(), value];
    });
  return parseSettings(Object.fromEntries(given));
}
