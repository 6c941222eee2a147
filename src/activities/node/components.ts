import type { ComponentStep } from '../../api/activities.js';
import type { Command } from '../../api/command.js';
import { type Finding, sentence, Trouble } from '../../api/finding.js';
import { blockedUntilFixed, done, waiting } from '../../api/outcome.js';
import type { Component, NodeRef, StaticPod } from '../../api/plan.js';
import { containersCommand, kubectl, serviceLogCommand } from '../../domain/commands.js';
import { versionOfImage } from '../../domain/installer/image-reference.js';
import { MachineConfig } from '../../domain/machine-config/documents.js';
import { readImages } from '../../domain/machine-config/images.js';
import { parseVersion } from '../../domain/versions/version.js';
import type { Cluster, Clusters } from '../../operations/clusters.js';
import { complaintsOf, kubeletCrash, type Unmet } from '../../operations/crashes.js';
import { activeConfig, applyImages, patchCommand } from '../../operations/machine-config.js';
import { noticingRemoval, requireNode } from '../../operations/node.js';
import { unmetByStaticPod } from '../../operations/static-pods.js';
import { KubeletSpec, Service } from '../../talos/resources.js';
import { type ActivityContext, defineActivity } from '../activity.js';
import { requireLock } from '../cluster/lock.js';

interface Memory {
  configured: boolean;
  commands: Command[];
}

const REVERTED = 'ConfigReverted';

export function componentActivities(clusters: Clusters) {
  return {
    applyComponent: defineActivity(clusters, (context, step: ComponentStep) =>
      noticingRemoval(context.cluster, step.node, async () => {
        await apply(context, step);
        return done();
      }),
    ),

    verifyComponent: defineActivity(clusters, (context: ActivityContext<Memory>, step: ComponentStep) =>
      noticingRemoval(context.cluster, step.node, async () => {
        const { cluster, call, memory } = context;
        if (!memory.configured) {
          await (call.retried === REVERTED ? apply(context, step) : requireStillSet(cluster, step));
          memory.configured = true;
        }
        const unmet = await unmetBy(cluster, step);
        if (unmet === undefined) return done();
        memory.commands ??= await commandsFor(cluster, step);
        // A healthy start logs errors too, so they are shown only once it is overdue.
        if (call.late && unmet.component !== 'kubelet' && unmet.isCrashLoop === undefined) {
          unmet.cause += await complaintsOf(cluster.machine(step.node), unmet.component);
        }
        const finding = notReady(step, unmet, memory.commands);
        return unmet.isCrashLoop ? blockedUntilFixed(finding) : waiting(finding);
      }),
    ),
  };
}

async function apply(context: Omit<ActivityContext, 'memory'>, step: ComponentStep): Promise<void> {
  const { cluster } = context;
  const { node, component, image, scheduler } = step;
  // Only a write needs Kubernetes, which is down while the only API server restarts.
  await applyImages(cluster.machine(node), node, { 'kube-scheduler': scheduler, [component]: image }, async () => {
    await requireNode(cluster, node.name);
    await requireLock(context);
  });
}

async function requireStillSet(cluster: Cluster, { node, component, image }: ComponentStep): Promise<void> {
  const { text } = await activeConfig(cluster.machine(node));
  const configured = readImages(new MachineConfig(text))[component].image;
  if (configured === image) return;
  throw new Trouble('needs-person', {
    reason: REVERTED,
    message:
      `Someone set ${component} on ${node.name} to ${configured ?? 'its default image'} after Belay set it to ` +
      `${image}. Signal retry to set it again, or abort.`,
    node: node.name,
    commands: [inspectCommand(node, component)],
  });
}

/** What is not up, which need not be the step's own component. */
type Laggard = Unmet & { component: StaticPod | 'kubelet' };

async function unmetBy(cluster: Cluster, step: ComponentStep): Promise<Laggard | undefined> {
  const { node, component, image, scheduler } = step;
  // Its image only changes a manifest. The DaemonSet follows in the manifest sync.
  if (component === 'kube-proxy') return undefined;
  if (component === 'kubelet') {
    const cause = await unmetByKubelet(cluster, node, image);
    if (cause === undefined) return undefined;
    return { component, ...((await kubeletCrash(cluster.machine(node))) ?? { cause }) };
  }
  const check = async (pod: StaticPod, wanted?: string): Promise<Laggard | undefined> => {
    const unmet = await unmetByStaticPod(cluster, node, pod, wanted);
    return unmet && { ...unmet, component: pod };
  };
  const own = await check(component, image);
  if (own) return own;
  if (scheduler) return check('kube-scheduler', scheduler);
  // Talos counts the scheduler's config among the API server's files, so a new scheduler restarts both.
  return component === 'kube-scheduler' ? check('kube-apiserver') : undefined;
}

async function unmetByKubelet(cluster: Cluster, node: NodeRef, image: string): Promise<string | undefined> {
  // The Node comes first, as it is the last to change.
  const { kubelet, ready } = await requireNode(cluster, node.name);
  if (parseVersion(kubelet) !== versionOfImage(image)) return `its Node still reports ${kubelet}`;
  if (!ready) return 'its Node is not Ready';

  const machine = cluster.machine(node);
  const [spec, service] = await Promise.all([machine.get(KubeletSpec, 'kubelet'), machine.get(Service, 'kubelet')]);
  if (spec?.image !== image) return 'Talos has not taken up the new image';
  if (!service?.running) return 'its service is not running';
  return service.healthy ? undefined : 'its service is not healthy';
}

async function commandsFor(cluster: Cluster, { node, component, previous }: ComponentStep): Promise<Command[]> {
  const inspect = inspectCommand(node, component);
  if (component !== 'kube-apiserver' || previous === undefined) return [inspect];
  const { text } = await activeConfig(cluster.machine(node));
  return [patchCommand('Go back to the old image', node, text, { [component]: previous }), inspect];
}

function inspectCommand(node: NodeRef, component: Component): Command {
  // With the only API server down, kubectl cannot say anything.
  if (component === 'kube-apiserver') return containersCommand(node.address);
  if (component === 'kubelet') return serviceLogCommand(node.address, 'kubelet');
  const pod = component === 'kube-proxy' ? 'daemonset/kube-proxy' : `${component}-${node.name}`;
  return kubectl('Read its log', '-n', 'kube-system', 'logs', pod);
}

function notReady({ node, component, image }: ComponentStep, laggard: Laggard, commands: Command[]): Finding {
  const isOwn = laggard.component === component;
  const state = isOwn ? `is not ready with ${image}` : `restarts with ${component}, and is not ready`;
  return {
    reason: 'ComponentNotReady',
    message: sentence(`${laggard.component} on ${node.name} ${state}: ${laggard.cause}`),
    node: node.name,
    commands: isOwn ? commands : [inspectCommand(node, laggard.component)],
  };
}
