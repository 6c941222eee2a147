import { type Finding, Trouble } from '../domain/finding.js';
import { readImages } from '../domain/machine-config.js';
import { done, waiting } from '../domain/outcome.js';
import type { Component, NodeRef } from '../domain/plan.js';
import { defineActivity, type Look } from './activity.js';
import type { Cluster, Clusters } from './clusters.js';
import { unmetByKubelet, unmetByStaticPod } from './components-checks.js';
import { requireLock } from './lock.js';
import { activeConfig, applyImages, patchCommand } from './machine-config.js';
import { noticingRemoval, requireNode } from './node.js';

export interface ComponentStep {
  node: NodeRef;
  component: Component;
  image: string;
  /** The image that an API server ran before. The remedy for one that fails restores it. */
  previous?: string;
  /**
   * `applyComponent` has set the image. If it is no longer set, an operator has put the old one back, and it is set
   * again only on `retry`.
   */
  applied?: boolean;
}

interface Memory {
  configured: boolean;
  remedy: string;
}

const REVERTED = 'ConfigReverted';

export function componentActivities(clusters: Clusters) {
  return {
    /** Sets a component's image in the node's machine config, and does not wait for it to run. */
    applyComponent: defineActivity(clusters, (look, step: ComponentStep) =>
      noticingRemoval(look.cluster, step.node, async () => {
        await apply(look, step);
        return done();
      }),
    ),

    /** Sets a component's image unless it is set, and in either case waits until the component runs it. */
    updateComponent: defineActivity(clusters, (look: Look<Memory>, step: ComponentStep) =>
      noticingRemoval(look.cluster, step.node, async () => {
        const { cluster, call, memory } = look;
        if (!memory.configured) {
          await (step.applied && call.retried !== REVERTED ? requireStillSet(cluster, step) : apply(look, step));
          memory.configured = true;
        }
        const unmet = await unmetBy(cluster, step);
        if (unmet === undefined) return done();
        memory.remedy ??= await remedyFor(cluster, step);
        return waiting(notReady(step, unmet, memory.remedy));
      }),
    ),
  };
}

async function apply(look: Omit<Look, 'memory'>, { node, component, image }: ComponentStep): Promise<void> {
  const { cluster } = look;
  // Only a write needs Kubernetes, which is down while the only API server restarts.
  await applyImages(cluster.machine(node), node, { [component]: image }, async () => {
    await requireNode(cluster, node.name);
    await requireLock(look);
  });
}

async function requireStillSet(cluster: Cluster, { node, component, image }: ComponentStep): Promise<void> {
  const { text } = await activeConfig(cluster.machine(node));
  const configured = readImages(text)[component].image;
  if (configured === image) return;
  throw new Trouble('needs-person', {
    reason: REVERTED,
    message:
      `Someone set ${component} on ${node.name} to ${configured ?? 'its default image'} after Belay set it to ` +
      `${image}. Signal retry to set it again, or abort.`,
    node: node.name,
    remedy: inspectCommand(node, component),
  });
}

async function unmetBy(cluster: Cluster, { node, component, image }: ComponentStep): Promise<string | undefined> {
  // Its image only changes a manifest. The DaemonSet follows in the manifest sync.
  if (component === 'kube-proxy') return undefined;
  if (component === 'kubelet') return unmetByKubelet(cluster, node, image);
  return unmetByStaticPod(cluster, node, component, image);
}

async function remedyFor(cluster: Cluster, { node, component, previous }: ComponentStep): Promise<string> {
  if (component !== 'kube-apiserver' || previous === undefined) return inspectCommand(node, component);
  const { text } = await activeConfig(cluster.machine(node));
  return patchCommand(node, text, { [component]: previous });
}

function inspectCommand(node: NodeRef, component: Component): string {
  // With the only API server down, kubectl cannot say anything.
  if (component === 'kube-apiserver') return `talosctl -n ${node.address} containers --kubernetes`;
  if (component === 'kubelet') return `talosctl -n ${node.address} logs kubelet`;
  if (component === 'kube-proxy') return 'kubectl -n kube-system logs daemonset/kube-proxy';
  return `kubectl -n kube-system logs ${component}-${node.name}`;
}

function notReady({ node, component, image }: ComponentStep, unmet: string, remedy: string): Finding {
  return {
    reason: 'ComponentNotReady',
    message: `${component} on ${node.name} is not ready with ${image}: ${unmet}.`,
    node: node.name,
    remedy,
  };
}
