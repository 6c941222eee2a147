import type { Command } from 'commander';
import { addExamples, addOutputOption } from '../options.js';
import type { DemoOptions } from './demo-action.js';

export function registerDemo(program: Command): void {
  const command = program
    .command('demo')
    .summary('upgrade a simulated cluster, to see Belay at work (Linux only)')
    .description('Starts a lab and a Temporal of its own, and upgrades the lab. It touches no cluster of yours.')
    .option('--keep', 'leave the lab and the Web UI up afterwards, until Ctrl-C');
  addExamples(addOutputOption(command), 'belay demo --keep').action(async (options: DemoOptions) => {
    const { demo } = await import('./demo-action.js');
    await demo(options);
  });
}
