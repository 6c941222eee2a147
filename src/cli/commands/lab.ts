import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { text } from 'node:stream/consumers';
import { Argument, type Command } from 'commander';
import type { NodeAction } from '../../lab/control.js';
import type { ScenarioInput } from '../../lab/index.js';
import { ExitCode, ExitError } from '../exit.js';

const DIR = ['--dir <directory>', "the lab's directory"] as const;
const NODE_ACTIONS: NodeAction[] = ['add', 'remove', 'stop', 'start'];

async function loadScenario(file: string | undefined): Promise<ScenarioInput> {
  if (file === undefined) return {};
  const { readScenario } = await import('../../lab/scenario.js');
  if (file === '-') return readScenario(await text(process.stdin), 'standard input');
  const content = await readFile(file, 'utf8').catch((error: Error) => {
    throw new ExitError(ExitCode.badInput, `cannot read the scenario: ${error.message}`);
  });
  return readScenario(content, file);
}

async function up(file: string | undefined, { dir }: { dir: string }): Promise<void> {
  const scenario = await loadScenario(file);
  const stop = new AbortController();
  const stopped = once(stop.signal, 'abort');
  // Not `once`: a library's exit hook kills the process when it finds itself the only listener left.
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => stop.abort());
  const [{ startLab }, { findProgram }] = await Promise.all([
    import('../../lab/index.js'),
    import('../../programs/index.js'),
  ]);
  const lab = await startLab({ scenario, dir, findProgram, signal: stop.signal }).catch((error: unknown) => {
    if (!stop.signal.aborted) throw error;
  });
  if (!lab) return;
  const { nodes } = lab.report();
  const controlPlanes = nodes.filter(({ role }) => role === 'controlplane');
  console.error(`The machines are simulated; etcd and Kubernetes are real. Ctrl-C stops the lab.
  Nodes:          ${nodes.length}
  Control planes: ${controlPlanes.map(({ name, address }) => `${name} ${address}`).join(', ')}
  TALOSCONFIG=${lab.talosconfig}
  KUBECONFIG=${lab.kubeconfig}`);
  console.log('ready');
  await stopped;
  await lab.close();
}

export function registerLab(program: Command): void {
  const lab = program.command('lab').description('run a simulated cluster to rehearse on (Linux only)');
  lab
    .command('up')
    .description('run a lab in the foreground; prints "ready" when its talosconfig and kubeconfig work')
    .argument('[scenario]', 'a scenario file, or - for standard input (default: 3 control planes and 2 workers)')
    .requiredOption(...DIR)
    .action(up);
  lab
    .command('report')
    .description("print, as JSON, the lab's nodes, what happened to them, and the referee's findings")
    .requiredOption(...DIR)
    .action(async ({ dir }: { dir: string }) => {
      const { fetchReport } = await import('../../lab/control.js');
      console.log(await fetchReport(dir));
    });
  lab
    .command('node')
    .description("add a worker, remove a node, cut a node's power, or power it on")
    .addArgument(new Argument('<action>').choices(NODE_ACTIONS))
    .argument('<name>', "the node's name")
    .requiredOption(...DIR)
    .action(async (action: NodeAction, name: string, { dir }: { dir: string }) => {
      const { changeNode } = await import('../../lab/control.js');
      await changeNode(dir, action, name);
    });
}
