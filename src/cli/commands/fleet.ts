import { type Command, Option } from 'commander';
import type { FleetSignal } from '../../api/fleet-upgrade.js';
import {
  addClusterOptions,
  addExamples,
  addOutputOption,
  addTemporalOptions,
  addWorkerOptions,
  workerFlagsOn,
} from '../options.js';
import type { FleetSignalOptions, FleetStatusOptions, FleetUpgradeOptions } from './fleet-action.js';
import type { FleetPlanOptions } from './fleet-plan-action.js';

const FILE = ['-f, --file <file>', 'the fleet: its name, request, waves and overrides; - is stdin'] as const;

const SIGNALS: { name: FleetSignal; description: string; takesCluster?: true }[] = [
  { name: 'approve', description: 'start the wave that is waiting for approval' },
  { name: 'pause', description: 'start no more clusters; those in flight go on' },
  { name: 'resume', description: 'carry on after a pause' },
  { name: 'abort', description: 'abort the clusters in flight and end; twice, stop waiting for them' },
  { name: 'retry', description: 'run failed or aborted clusters again', takesCluster: true },
  { name: 'skip', description: 'go on without the clusters in trouble, or end a soak', takesCluster: true },
];

export function registerFleet(program: Command): void {
  const fleet = program.command('fleet').description('upgrade many clusters, in waves');
  for (const register of [registerPlan, registerUpgrade, registerStatus, registerSignals]) register(fleet);
  addExamples(fleet, 'belay fleet plan -f fleet.yaml', 'belay fleet upgrade -f fleet.yaml', 'belay fleet approve all');
}

function registerPlan(fleet: Command): void {
  const output = new Option('-o, --output <format>', 'json has every node; markdown suits a pull-request comment');
  const command = fleet
    .command('plan')
    .description('plan every cluster; changes nothing, and needs no Temporal')
    .requiredOption(...FILE)
    .addOption(output.choices(['text', 'json', 'markdown']).default('text'));
  addExamples(addClusterOptions(command), 'belay fleet plan -f fleet.yaml -o markdown');
  command.action(async (options: FleetPlanOptions) => {
    const { printFleetPlan } = await import('./fleet-plan-action.js');
    process.exitCode = await printFleetPlan(options);
  });
}

function registerUpgrade(fleet: Command): void {
  const command = fleet
    .command('upgrade')
    .description('start a fleet, or join the one that runs from the same file, and follow it')
    .requiredOption(...FILE)
    .option('--detach', 'return once every cluster has been planned')
    .addOption(new Option('--exit-on-blocked', 'exit with 3 when a cluster is in trouble').conflicts('detach'));
  for (const add of [addOutputOption, addClusterOptions, addTemporalOptions, addWorkerOptions]) add(command);
  addExamples(command, 'belay fleet upgrade -f fleet.yaml --exit-on-blocked');
  command.action(async (options: FleetUpgradeOptions) => {
    const { upgradeFleet } = await import('./fleet-action.js');
    process.exitCode = await upgradeFleet({ ...options, workerFlags: workerFlagsOn(command) });
  });
}

function registerStatus(fleet: Command): void {
  const command = fleet
    .command('status')
    .description("show a fleet's latest upgrade")
    .argument('<name>')
    .option('-w, --watch', 'keep showing it until it ends');
  addExamples(addTemporalOptions(addOutputOption(command)), 'belay fleet status all --watch');
  command.action(async (name: string, options: FleetStatusOptions) => {
    const { showFleet } = await import('./fleet-action.js');
    await showFleet(name, options);
  });
}

function registerSignals(fleet: Command): void {
  for (const { name: signal, description, takesCluster } of SIGNALS) {
    const command = fleet.command(signal).description(description).argument('<name>');
    if (takesCluster) command.argument('[cluster]', 'only this cluster');
    addTemporalOptions(addOutputOption(command.option('--reason <text>', "why; kept in the fleet's history")));
    addExamples(command, `belay fleet ${signal} all${takesCluster ? ' eu' : ''} --reason 'ticket 4711'`);
    command.action(async () => {
      const [name = '', cluster] = command.args;
      const { signalFleet } = await import('./fleet-action.js');
      await signalFleet(name, signal, cluster, command.opts<FleetSignalOptions>());
    });
  }
}
