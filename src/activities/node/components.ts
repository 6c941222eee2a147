import type { ComponentStep, Setback, Verified } from '../../api/activities.js';
import type { Command } from '../../api/command.js';
import { type Finding, sentence } from '../../api/finding.js';
import { blocked, blockedUntilFixed, done, type Outcome, waiting } from '../../api/outcome.js';
import type { Component, NodeRef, StaticPod } from '../../api/plan.js';
import type { Intent } from '../../api/stages.js';
import { containersCommand, kubectl, serviceLogCommand, showConfigCommand } from '../../domain/commands.js';
import { versionOfImage } from '../../domain/installer/image-reference.js';
import { UNSENT } from '../../domain/node/claim-rules.js';
import { driftOf, isAsPlanned, isStillWanted, lowersUnasked, wasSetAndUndone } from '../../domain/node/expectation.js';
import { componentRefusal, loweringRefusal } from '../../domain/trust/images.js';
import { parseVersion } from '../../domain/versions/version.js';
import { claimOf, getNode } from '../../kubernetes/nodes.js';
import type { Cluster, Clusters } from '../../operations/clusters.js';
import { checkCover, findControlPlanes } from '../../operations/cover.js';
import { complaintsOf, kubeletCrash, type Unmet } from '../../operations/crashes.js';
import {
  activeConfig,
  type ConfigEdit,
  configuredImages,
  editImages,
  patchCommand,
  runningImage,
} from '../../operations/machine-config.js';
import { noticingRemoval, requireNode } from '../../operations/node.js';
import { unmetByStaticPod } from '../../operations/static-pods.js';
import { refuseIf } from '../../operations/trust.js';
import { KubeletSpec, Service } from '../../talos/resources.js';
import { type ActivityContext, defineActivity, leaveNote, noteOf, type StepContext } from '../activity.js';
import { requireLock } from '../cluster/lock.js';
import { amendClaim } from './claims.js';

interface Memory {
  /** The image that is to be verified. */
  image: string;
  commands: Command[];
}

const REVERTED = 'ConfigReverted';

export function componentActivities(clusters: Clusters) {
  return {
    applyComponent: defineActivity(clusters, async (context, intent: Intent & { part: Component }) => {
      // Later on, a Node that is gone may be the work of the new image.
      if (context.isFirstLook && !intent.isAdopted && !(await getNode(context.cluster.kubernetes, intent.node.name))) {
        return done('removed');
      }
      return done(await noticingRemoval(context.cluster, intent.node, () => apply(context, intent)));
    }),

    verifyComponent: defineActivity(clusters, (context: ActivityContext<Memory>, planned: ComponentStep) =>
      noticingRemoval(context.cluster, planned.node, async (): Promise<Outcome<Verified | 'changed'>> => {
        const { cluster, call, memory } = context;
        memory.image ??= await imageToVerify(cluster, planned);
        if (memory.image === undefined) {
          if (call.retried !== REVERTED) return blocked(reverted(planned));
          await markSent(context, planned.node, false);
          return done('changed');
        }
        const isOvertaken = memory.image !== planned.image;
        const step = isOvertaken ? { ...planned, image: memory.image, scheduler: undefined } : planned;
        const unmet = await unmetBy(cluster, step);
        if (unmet === undefined) return done(isOvertaken ? 'overtaken' : 'verified');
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

async function apply(context: StepContext, intent: Intent & { part: Component }): Promise<'set' | Setback> {
  const { node, part, image, scheduler } = intent;
  // Only a write needs Kubernetes, which is down while the only API server restarts.
  const edit = await editImages(context.cluster.machine(node), node, { 'kube-scheduler': scheduler, [part]: image });
  // Verifying it then blocks, until a person says to set it again.
  if (edit && wasSetAndUndone(noteOf(), edit.revision)) return 'set';
  const setback = edit && (await setbackTo(context, intent, edit));
  if (edit && !setback) await requireTrust(context.cluster, intent, edit);
  if (part === 'kubelet') await markSent(context, node, setback === undefined);
  if (!edit || setback) return setback ?? 'set';
  leaveNote(edit.revision);
  await requireLock(context);
  await edit.write();
  return 'set';
}

/** Why an edit may not be written now, if it may not. */
async function setbackTo(
  { cluster }: StepContext,
  intent: Intent & { part: Component },
  { before }: ConfigEdit,
): Promise<Setback | undefined> {
  const node = await getNode(cluster.kubernetes, intent.node.name);
  if (!node) return 'removed';
  const versionOf = (part: Component) => versionOfImage(before[part].image ?? '');
  const role = await cluster.roles.ask(node);
  const found = { version: versionOf(intent.part), image: before[intent.part].image, role };
  const isExpected = isStillWanted(intent, node) && isAsPlanned(intent, found);
  const lowersScheduler = intent.scheduler !== undefined && lowersUnasked(intent, versionOf('kube-scheduler'));
  if (!isExpected || lowersScheduler || intent.isAdopted) return 'changed';
  if (role === 'worker') return undefined;
  const causes = await checkCover(cluster, node, await findControlPlanes(cluster), true);
  return causes.length > 0 ? 'withdrawn' : undefined;
}

async function requireTrust(cluster: Cluster, intent: Intent & { part: Component }, { before: images }: ConfigEdit) {
  const { trust } = cluster;
  const { node } = intent;
  const edits = [
    [intent.part, intent.image],
    ['kube-scheduler', intent.scheduler],
  ] as const;
  for (const [component, image] of trust.isBoundless ? [] : edits) {
    if (image === undefined) continue;
    refuseIf(componentRefusal(trust, { name: node.name, images }, component, image));
    const present = images[component].image ?? (await runningImage(cluster, cluster.machine(node), component));
    const versions = { running: versionOfImage(present ?? ''), goal: trust.request?.kubernetes?.version };
    // An image that is named by its digest alone has no version to fall below.
    if (versions.running || !present) refuseIf(loweringRefusal(trust, { node: node.name, image, ...versions }));
  }
}

/** Moves the claim of a node that was drained for its kubelet across the point of no return, either way. */
async function markSent(context: StepContext, { name }: NodeRef, isSent: boolean): Promise<void> {
  const node = await getNode(context.cluster.kubernetes, name);
  const claim = node && claimOf(node);
  if (claim?.purpose !== 'kubelet' || isSent === (claim.sent !== undefined)) return;
  await amendClaim(context, name, claim, isSent ? { sent: { at: new Date().toISOString(), api: 'config' } } : UNSENT);
}

/** Ours, or a later version that someone has set since. Nothing, if they have set any other. */
async function imageToVerify(cluster: Cluster, { node, component, image, from }: ComponentStep) {
  const configured = (await configuredImages(cluster.machine(node)))[component].image;
  const version = versionOfImage(image);
  const isPast = version && driftOf({ from, version }, { version: versionOfImage(configured ?? '') }) === 'past';
  return configured === image || isPast ? configured : undefined;
}

function reverted({ node, component, image }: ComponentStep): Finding {
  return {
    reason: REVERTED,
    message: `Someone changed ${component} on ${node.name} after Belay set it to ${image}. Signal retry to set it again, or abort.`,
    node: node.name,
    commands: [showConfigCommand(node.address)],
  };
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
