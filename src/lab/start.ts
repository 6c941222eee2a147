import { existsSync } from 'node:fs';
import { mkdir, rm, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { inBackground, messageOf, scope } from './changes.js';
import { Cluster, type LabProgram, type Programs } from './cluster.js';
import { REPORT_FILE, serveControl } from './control.js';
import { AddressBlock } from './host/addresses.js';
import { Lab } from './lab.js';
import { newMachine } from './new-machine.js';
import { untilSettled } from './readiness.js';
import { LabInputError, parseScenario, type ScenarioInput } from './scenario.js';
import { Secrets } from './secrets.js';

export interface LabOptions {
  scenario: ScenarioInput;
  /** Gets `talosconfig`, `kubeconfig`, `report.json`, `lab.sock` and `lab-state/`. It is made if need be. */
  dir: string;
  findProgram: (name: LabProgram) => Promise<string>;
  /** Gives up a start that is under way. It has no effect on a lab that is ready. */
  signal?: AbortSignal;
}

async function findPrograms(find: LabOptions['findProgram']): Promise<Programs> {
  return {
    etcd: await find('etcd'),
    'kube-apiserver-1.33': await find('kube-apiserver-1.33'),
    'kube-apiserver-1.34': await find('kube-apiserver-1.34'),
    'kube-controller-manager': await find('kube-controller-manager'),
    'kube-scheduler': await find('kube-scheduler'),
  };
}

/** Clears what an earlier lab left, and returns the directory for this one's state. */
async function freshState(dir: string): Promise<string> {
  const stateDir = join(dir, 'lab-state');
  for (const name of ['lab-state', 'talosconfig', 'kubeconfig', REPORT_FILE]) {
    await rm(join(dir, name), { recursive: name === 'lab-state', force: true });
  }
  await mkdir(stateDir, { mode: 0o700 });
  return stateDir;
}

/** A `talosconfig` or `kubeconfig` that no lab wrote may be someone's only way into a real cluster. */
function refuseForeignFiles(dir: string): void {
  const foreign = ['talosconfig', 'kubeconfig', REPORT_FILE].find((name) => existsSync(join(dir, name)));
  if (foreign && !existsSync(join(dir, 'lab-state'))) {
    throw new LabInputError(
      `${join(dir, foreign)} was not written by a lab, so it is left alone: choose another directory`,
    );
  }
}

async function bringUp(cluster: Cluster, addresses: AddressBlock, dir: string): Promise<void> {
  const { scenario, secrets, balancer } = cluster;
  const machines = scenario.nodes.map((spec) => newMachine(cluster, spec, addresses.next()));
  for (const machine of machines) cluster.add(machine);
  await balancer.listen();
  await Promise.all(machines.map((machine) => machine.commission()));
  inBackground(cluster.startControllers());
  await untilSettled(cluster, machines);

  const endpoints = cluster.controlPlanes.map(({ address }) => address);
  await writeFile(join(dir, 'talosconfig'), await secrets.talosconfig({ endpoints }), { mode: 0o600 });
  await writeFile(join(dir, 'kubeconfig'), await secrets.kubeconfig(balancer.url), { mode: 0o600 });
  cluster.timeline.open();
}

async function tearDown(cluster: Cluster): Promise<void> {
  for (const machine of cluster.machines.values()) {
    machine.apid.stop('abruptly');
    machine.apid.relay.close();
  }
  cluster.balancer.close();
  cluster.kube.close();
  await cluster.processes.killAll();
}

/** Starts a simulated cluster, and returns when every node is Ready and the system's pods are running. */
export async function startLab({ scenario: input, dir: given, findProgram, signal }: LabOptions): Promise<Lab> {
  if (process.platform !== 'linux') throw new Error('the lab needs Linux, where all of 127.0.0.0/8 is loopback');
  const scenario = parseScenario(input);
  const dir = resolve(given);
  await mkdir(dir, { recursive: true }).catch((error: unknown) => {
    throw new LabInputError(`cannot use ${dir} for a lab: ${messageOf(error)}`);
  });
  refuseForeignFiles(dir);
  const programs = await findPrograms(findProgram);
  signal?.throwIfAborted();

  const life = scope();
  const giveUp = () => life.abort();
  const addresses = await AddressBlock.claim(scenario.network);
  let cluster: Cluster | undefined;
  let lab: Lab | undefined;
  const shutDown = async () => {
    cluster?.timeline.close();
    life.abort();
    if (cluster) await tearDown(cluster);
    addresses.release();
  };
  signal?.addEventListener('abort', giveUp);
  try {
    await serveControl(dir, () => lab, life.signal);
    const stateDir = await freshState(dir);
    const secrets = await Secrets.create();
    const admin = await secrets.kubernetesAdmin('lab');
    cluster = new Cluster({
      scenario,
      secrets,
      programs,
      admin,
      address: addresses.shared,
      stateDir,
      signal: life.signal,
    });
    await bringUp(cluster, addresses, dir);
    lab = new Lab(dir, cluster, addresses, shutDown);
    return lab;
  } catch (error) {
    await shutDown();
    throw error;
  } finally {
    signal?.removeEventListener('abort', giveUp);
  }
}
