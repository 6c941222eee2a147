import { once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { command, labelledLines } from '../../api/command.js';
import { describeTarget } from '../../api/plan.js';
import { type Lab, type Report, startLab } from '../../lab/index.js';
import { wholeRequest } from '../../operations/request.js';
import { findProgram } from '../../programs/index.js';
import { freePort } from '../../worker/ports.js';
import { parseSettings } from '../../worker/settings.js';
import { type EmbeddedHost, withEmbeddedHost } from '../embedded-host.js';
import { ExitCode, ExitError } from '../exit.js';
import { followRequest } from '../follow.js';
import { interruption } from '../interruption.js';
import type { OutputOptions } from '../options.js';
import { linkTo } from '../temporal.js';
import { furnish, SCENARIO } from './demo-cluster.js';

export interface DemoOptions extends OutputOptions {
  keep?: boolean;
}

const TARGET = { talos: 'v1.13.9', kubernetes: 'v1.34.3' };

export async function demo(options: DemoOptions): Promise<void> {
  const signal = interruption('The demo was stopped.');
  const dir = await mkdtemp(join(tmpdir(), 'belay-demo-'));
  console.error(`This demo upgrades a lab. Its machines are simulated: no real Talos node boots.
Its etcd, its Kubernetes control plane and Temporal are the real programs.

Starting 3 control planes and 2 workers on Talos 1.12 and 1.13, with Kubernetes ${SCENARIO.kubernetes}`);
  let lab: Lab | undefined;
  try {
    lab = await startLab({ scenario: SCENARIO, dir, findProgram, signal });
    await upgradeLab(lab, options, signal);
  } catch (error) {
    signal.throwIfAborted();
    throw error;
  } finally {
    await lab?.close();
    await rm(dir, { recursive: true, force: true });
  }
}

async function upgradeLab(lab: Lab, options: DemoOptions, signal: AbortSignal): Promise<void> {
  console.error('Deploying a workload that a PodDisruptionBudget guards, and taking the control-plane label off cp-3');
  await furnish(lab, signal);

  // Nothing comes from the environment, whose settings are for real clusters.
  const own = { talosconfig: lab.talosconfig, stateDir: join(lab.dir, 'temporal'), embeddedPort: await freePort() };
  const errand = { requests: new Map([['lab', wholeRequest(TARGET)]]) };
  await withEmbeddedHost(parseSettings(own), errand, signal, async (host) => {
    const submission = await host.client.request('lab', TARGET);
    if (host.webUi) console.error(`Web UI: ${linkTo(host.webUi, host.client, submission.upgrade)}\n`);
    const exitCode = await followRequest(submission, { ...options, exitOnBlocked: !options.keep }, host.signal);
    const faults = [...(exitCode === ExitCode.done ? [] : ['The upgrade did not finish.']), ...faultsIn(lab.report())];
    if (faults.length === 0) {
      const tell = options.output === 'json' ? console.error : console.log;
      tell(`\nThe lab confirms it: its simulated machines run ${describeTarget(TARGET)}.
Each was installed once and rebooted once, and the referee recorded no violation.`);
    }
    if (options.keep) await keepUp(lab, host);
    if (faults.length > 0) throw new ExitError(ExitCode.failed, ['The demo failed.', ...faults].join('\n  '));
  });
}

/** Where the lab's own record falls short of a clean upgrade. */
export function faultsIn({ nodes, violations }: Pick<Report, 'nodes' | 'violations'>): string[] {
  const amiss = nodes.filter(
    (node) =>
      node.talos !== TARGET.talos || node.kubelet !== TARGET.kubernetes || node.installs !== 1 || node.boots !== 1,
  );
  return [
    ...violations.map(({ rule, message }) => `Violation of ${rule}: ${message}`),
    ...amiss.map(
      ({ name, talos, kubelet, installs, boots }) =>
        `${name} runs Talos ${talos} and kubelet ${kubelet} (installs: ${installs}, boots: ${boots}).`,
    ),
  ];
}

async function keepUp(lab: Lab, { address, webUi, signal }: EmbeddedHost): Promise<void> {
  const variables = [`TEMPORAL_ADDRESS=${address}`, `TALOSCONFIG=${lab.talosconfig}`, `KUBECONFIG=${lab.kubeconfig}`];
  const commands = [
    command('Use the lab', 'export', ...variables),
    command('See the run', 'belay', 'status', 'lab'),
    command('See the report', 'belay', 'lab', 'report', '--dir', lab.dir),
  ];
  const lead = `\nThe lab, the worker and the Web UI (${webUi}) stay up until Ctrl-C. In another terminal:`;
  console.error([lead, ...labelledLines(commands)].join('\n  '));
  if (!signal.aborted) await once(signal, 'abort');
}
