import type { Command } from '../api/command.js';
import { type Finding, Trouble } from '../api/finding.js';
import type { Component, NodeRef } from '../api/plan.js';
import { editConfigCommand, kernelLogCommand, showConfigCommand, talosctl } from '../domain/commands.js';
import { retagImage, versionOfImage } from '../domain/installer/image-reference.js';
import { MachineConfig } from '../domain/machine-config/documents.js';
import {
  IMAGE_KEYS,
  type ImageKey,
  type Images,
  imagePatch,
  isSameConfig,
  readImages,
  setImage,
} from '../domain/machine-config/images.js';
import { imageOf, KUBE_PROXY_MANIFEST } from '../domain/manifests/diff.js';
import { minorOf } from '../domain/versions/version.js';
import { unlessAbsent } from '../kubernetes/errors.js';
import { TalosError } from '../talos/errors.js';
import type { Machine } from '../talos/machine.js';
import { KubeletSpec, Manifest, StaticPod } from '../talos/resources.js';
import type { Cluster } from './clusters.js';

const NO_REBOOT = ['--mode', 'no-reboot'];

/** Talos has no compare-and-swap, so a config is written back this soon after it was read, or not at all. */
const FRESH_MS = 10_000;

/** The only parts of Talos' answer to an apply that are passed on. The rest can quote the config. */
const SAFE_CAUSES = [
  /[\w.-]+ is too (new|old) to be used with Talos [\w.-]+/,
  /[\w -]+ is already set in v1alpha1 config/,
  /this config change can't be applied in immediate mode/,
  /another apply configuration is already in progress/,
];

/** Runs only when a write is due, just before it. It stops the write by throwing. */
type BeforeApply = () => Promise<unknown>;

interface ActiveConfig {
  text: string;
  version: number;
}

/** A change of images that has yet to be written. `write` must follow within seconds, or it fails. */
export interface ConfigEdit {
  /** The images that the config has now. */
  before: ReturnType<typeof readImages>;
  /** Talos counts the configs that a boot has had. */
  revision: number;
  write(): Promise<void>;
}

/** Sets images in a node's machine config, with no reboot. Returns whether anything had to change. */
export async function applyImages(
  machine: Machine,
  node: NodeRef,
  images: Images,
  beforeApply?: BeforeApply,
): Promise<boolean> {
  const edit = await editImages(machine, node, images);
  if (!edit) return false;
  await beforeApply?.();
  await edit.write();
  return true;
}

/** Returns nothing if the config has these images already. */
export async function editImages(machine: Machine, node: NodeRef, images: Images): Promise<ConfigEdit | undefined> {
  const deadline = Date.now() + FRESH_MS;
  const active = await activeConfig(machine);
  const edited = withImages(node, active.text, images);
  if (edited === active.text) return undefined;
  if (await hasPendingConfig(machine, active)) throw new Trouble('needs-person', configPending(node));

  const write = async () => {
    await machine.applyConfig(edited, deadline).catch((error: unknown) => {
      throw withoutQuotes(error, node, active.text, images);
    });
    const { text } = await activeConfig(machine);
    if (text === edited || withImages(node, text, images) === text) return;
    throw new Trouble('transient', {
      reason: 'ConfigNotApplied',
      message: `${node.name} took a new machine config, but does not show it: something else may be writing it too.`,
      node: node.name,
      commands: [showConfigCommand(node.address)],
    });
  };
  return { before: readImages(new MachineConfig(active.text)), revision: active.version, write };
}

/** Whether the node provably has a staged or a try-mode config. What the caller has just read is not read again. */
export async function hasPendingConfig(machine: Machine, known?: ActiveConfig, talos?: string): Promise<boolean> {
  const active = known ?? (await activeConfig(machine));
  const saved = await savedConfig(machine, talos);
  if (saved !== undefined) {
    // An ordinary apply may have come between our two reads, and changed both.
    return !isSameConfig(saved, active.text) && !isSameConfig(saved, (await activeConfig(machine)).text);
  }
  // Nothing was saved since the boot, so every change after version 1 was a try or its rollback. An odd number of
  // changes leaves a try that was not rolled back.
  return active.version % 2 === 0;
}

/** Talos 1.9 has no resource for it, but keeps its partition mounted. */
async function savedConfig(machine: Machine, talos: string | undefined): Promise<string | undefined> {
  const saved = await machine.config('persistent');
  if (saved || minorOf(talos ?? (await machine.version())) >= 10) return saved?.text;
  return machine.file('/system/state/config.yaml');
}

/** An absent image follows the Talos release, so an OS upgrade would move Kubernetes too. This writes them down. */
export async function pinImages(
  cluster: Cluster,
  machine: Machine,
  node: NodeRef,
  beforeApply?: BeforeApply,
): Promise<boolean> {
  const { text } = await activeConfig(machine);
  const configured = onNode(node, () => readImages(new MachineConfig(text)));
  const images: Images = {};
  for (const key of IMAGE_KEYS) {
    if (key === 'installer' || (key !== 'kubelet' && node.role === 'worker')) continue;
    if (configured[key].image !== undefined || configured[key].disabled) continue;
    images[key] = (await runningImage(cluster, machine, key)) ?? notRunning(node, key);
  }
  return Object.keys(images).length > 0 && applyImages(machine, node, images, beforeApply);
}

/** No upgrade touches the config's install image, yet a reinstall uses it. Returns a warning if it stays behind. */
export async function alignInstallImage(
  machine: Machine,
  node: NodeRef,
  image: string,
  beforeApply?: BeforeApply,
): Promise<Finding | undefined> {
  try {
    await applyImages(machine, node, { installer: image }, beforeApply);
    return undefined;
  } catch (error) {
    if (!(error instanceof Trouble) || error.severity === 'invalid') throw error;
    return installImageBehind(node, image, error.message);
  }
}

export function installImageBehind({ name, address }: NodeRef, image: string, cause: string): Finding {
  return {
    reason: 'InstallImageBehind',
    message: `The install image in the machine config of ${name} was not set to ${image}. ${cause}`,
    node: name,
    commands: [editConfigCommand(address, ...NO_REBOOT)],
  };
}

export async function activeConfig(machine: Machine): Promise<ActiveConfig> {
  const config = await machine.config('v1alpha1');
  if (config) return config;
  const { name, address } = machine.callee;
  throw new Trouble('transient', {
    reason: 'NoMachineConfig',
    message: `${name ?? address} has not loaded its machine config.`,
    node: name,
    commands: [kernelLogCommand(address)],
  });
}

export async function configuredImages(machine: Machine): Promise<ReturnType<typeof readImages>> {
  return readImages(new MachineConfig((await activeConfig(machine)).text));
}

/** The command that sets images by hand, in the form that the node's `config` uses. */
export function patchCommand(
  label: string,
  node: NodeRef,
  config: string,
  images: Images,
  ...flags: string[]
): Command {
  const patches = entriesOf(images).flatMap(([key, image]) => ['--patch', imagePatch(config, key, image)]);
  return talosctl(label, node.address, 'patch', 'machineconfig', ...NO_REBOOT, ...patches, ...flags);
}

function configPending(node: NodeRef): Finding {
  return {
    reason: 'ConfigPending',
    message:
      `${node.name} runs another machine config than the one it has saved: one is staged, or being tried. ` +
      'An apply would erase a staged config and make a tried one permanent. ' +
      'Let the try end, reboot into the staged config, or apply the one that should stay.',
    node: node.name,
    commands: [showConfigCommand(node.address)],
  };
}

export async function runningImage(
  cluster: Cluster,
  machine: Machine,
  component: Component,
): Promise<string | undefined> {
  if (component === 'kubelet') return (await machine.get(KubeletSpec, 'kubelet'))?.image;
  if (component !== 'kube-proxy') return (await machine.get(StaticPod, component))?.spec.containers[0]?.image;

  const objects = await machine.get(Manifest, KUBE_PROXY_MANIFEST);
  const rendered = objects?.map((object) => imageOf(object, component)).find(Boolean);
  // Talos never updates the DaemonSet, so after an earlier OS upgrade it can be older than its manifest.
  const live = await unlessAbsent(
    cluster.kubernetes.json('GET', '/apis/apps/v1/namespaces/kube-system/daemonsets/kube-proxy'),
  );
  const version = versionOfImage(imageOf(live, component) ?? '');
  return rendered && version ? retagImage(rendered, version) : rendered;
}

function notRunning(node: NodeRef, component: Component): never {
  throw new Trouble('transient', {
    reason: 'ImageUnknown',
    message: `The machine config of ${node.name} names no image for ${component}, and Talos does not show which runs.`,
    node: node.name,
    commands: [talosctl('See the static pods', node.address, 'get', 'staticpods')],
  });
}

function withImages(node: NodeRef, config: string, images: Images): string {
  return onNode(node, () => entriesOf(images).reduce((text, [key, image]) => setImage(text, key, image), config));
}

/** The rules about configs do not know whose config they are given. */
function onNode<T>(node: NodeRef, rule: () => T): T {
  try {
    return rule();
  } catch (error) {
    if (!(error instanceof Trouble)) throw error;
    const message = `${node.name}: ${error.message}`;
    throw new Trouble(error.severity, {
      ...error.finding,
      message,
      node: node.name,
      commands: [editConfigCommand(node.address, ...NO_REBOOT)],
    });
  }
}

function withoutQuotes(error: unknown, node: NodeRef, config: string, images: Images): unknown {
  if (!(error instanceof TalosError) || ['Forbidden', 'Unreachable'].includes(error.finding.reason)) return error;
  const cause = SAFE_CAUSES.map((pattern) => pattern.exec(error.details)?.[0].trim()).find(Boolean);
  return new Trouble(error.severity, {
    reason: 'ConfigRejected',
    message: `${node.name} did not take the new machine config${cause ? `: ${cause}` : '. A dry run may show why'}.`,
    node: node.name,
    commands: [patchCommand('Try it as a dry run', node, config, images, '--dry-run')],
  });
}

function entriesOf(images: Images): [ImageKey, string][] {
  return IMAGE_KEYS.flatMap((key): [ImageKey, string][] => (images[key] === undefined ? [] : [[key, images[key]]]));
}
