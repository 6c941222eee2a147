import type { RebootOptions, Setback, Verified } from '../../api/activities.js';
import { type Finding, sentence, Trouble } from '../../api/finding.js';
import { blocked, blockedUntilFixed, done, type Outcome, waiting } from '../../api/outcome.js';
import type { NodeRef } from '../../api/plan.js';
import type { Reason } from '../../api/reasons.js';
import type { Verification } from '../../api/regression.js';
import { claimInstalls } from '../../api/stages.js';
import {
  containersCommand,
  describeNodeCommand,
  extensionsCommand,
  kernelLogCommand,
  reachCommand,
  serviceLogCommand,
  talosctl,
} from '../../domain/commands.js';
import { type Boot, judgeBoot } from '../../domain/node/boot.js';
import type { Claim } from '../../domain/node/claim.js';
import { failing, UNSENT } from '../../domain/node/claim-rules.js';
import { memberFault } from '../../domain/node/etcd.js';
import { machineLosses } from '../../domain/node/losses.js';
import { isIdle, staticPodFault } from '../../domain/node/readiness.js';
import { surpriseAfterReboot } from '../../domain/node/reboot.js';
import { blockOn } from '../../domain/node/regression.js';
import { STATIC_PODS } from '../../domain/observation.js';
import { releaseOf } from '../../domain/versions/version.js';
import { type ClusterNode, claimOf, getNode } from '../../kubernetes/nodes.js';
import type { Cluster, Clusters } from '../../operations/clusters.js';
import { crashOf } from '../../operations/crashes.js';
import { readEtcdMember } from '../../operations/etcd.js';
import { nodeOrSuccessor, readBooted, renamed, requireNode } from '../../operations/node.js';
import { unmetByStaticPod } from '../../operations/static-pods.js';
import { readStage } from '../../talos/boot.js';
import { isUnreachable } from '../../talos/errors.js';
import { reboot } from '../../talos/upgrade.js';
import { type ActivityContext, defineActivity } from '../activity.js';
import { requireLock } from '../cluster/lock.js';
import { amendClaim } from './claims.js';
import { lastGates, SEND_WINDOW_MS } from './last-gates.js';

interface RebootMemory {
  sentAt: number;
  address: string;
}

export function bootActivities(clusters: Clusters) {
  return {
    /**
     * Sees an installed node to a new boot. Once it is on its way this needs Talos alone, since with one control plane
     * the Kubernetes API goes down with it.
     */
    rebootNode: defineActivity(
      clusters,
      async (
        context: ActivityContext<RebootMemory>,
        input: RebootOptions & { claim: Claim },
      ): Promise<Outcome<'rebooted' | Setback>> => {
        const { cluster, call, memory } = context;
        const { claim, intent } = input;
        const node = { ...intent.node, address: memory.address ?? intent.node.address };
        const boot = await readStage(cluster.machine(node)).catch((error: unknown) => {
          if (!isUnreachable(error)) throw error;
        });
        if (!boot) {
          memory.address = await currentAddress(cluster, node);
          return call.late
            ? waiting(
                unanswering(
                  node,
                  'NeverCameBack',
                  `went down and never came back${claim.hadPendingConfig ? ', with the machine config that was staged' : ''}`,
                ),
              )
            : waiting(unanswering(node, 'Rebooting', 'is down for its reboot'));
        }
        if (boot.id !== claim.bootId) return done('rebooted');

        const justSent = Date.now() - (memory.sentAt ?? 0) < 2 * SEND_WINDOW_MS;
        const rebootsItself = claim.sent?.api === 'legacy' && !claim.installed;
        if (!isIdle(boot) || rebootsItself || justSent) {
          return call.late
            ? waiting(about(node, 'NeverWentDown', `never went down: it is still ${boot.stage} on its old boot`))
            : waiting(about(node, 'Rebooting', 'is on its way down'));
        }

        if (intent.isAdopted) return done('changed');
        // A Node that has been deleted registers again with the boot.
        const current = await getNode(cluster.kubernetes, node.name);
        const { causes, sendBy } = await lastGates(context, current, (current && claimOf(current)) ?? claim, input);
        if (causes.length > 0) {
          return waiting(
            ...causes.map((cause) => ({
              ...cause,
              message: `${node.name} is ${claimInstalls(claim) ? 'installed, not rebooted' : 'not rebooted yet'}. ${cause.message}`,
            })),
          );
        }
        await requireLock(context);
        await reboot(cluster.machine(node), input.rebootMode, sendBy);
        memory.sentAt = Date.now();
        return waiting(about(node, 'Rebooting', 'is on its way down'));
      },
    ),

    verifyNode: defineActivity(
      clusters,
      async (context, input: Verification): Promise<Outcome<Verified | Setback | Claim>> => {
        const { claim, onRegression = 'block' } = input;
        const node = await nodeOrSuccessor(context.cluster, input.node);
        const machine = context.cluster.machine(node);
        const boot = await context.cluster.boots.read(machine);
        context.cluster.roles.note(node, boot.role);
        if (boot.nodename && boot.nodename !== node.name) return blockedUntilFixed(renamed(node, boot.nodename));

        // What is lost may be the very reason why the node is not ready, so it is looked for first.
        const isComparable = onRegression === 'block' && claim.before && boot.version === claim.version;
        const losses = isComparable
          ? machineLosses(node, claim, (await readBooted(context.cluster, machine, boot.facts)).system)
          : [];
        if (losses.length > 0) {
          if (!claimOf(node)?.regressed) await amendClaim(context, node.name, claim, { regressed: true });
          return blockOn(context.call.cluster, node.name, losses);
        }

        // No version of a plain reboot is a rollback. It is judged as it is, once a person has accepted any surprise.
        const surprise = claim.purpose === 'reboot' && surpriseAfterReboot(node.name, claim, boot);
        const verdict = judgeBoot(
          boot,
          surprise ? { ...claim, ...boot } : claim,
          node.ready && node.bootId === boot.id,
        );
        const isFinal = verdict.kind !== 'booting' || boot.stage === 'running';
        if (surprise && isFinal && context.call.retried !== surprise.reason) {
          return blocked({ ...surprise, commands: [talosctl('See what it runs', node.address, 'version')] });
        }
        if (verdict.kind === 'verified' || verdict.kind === 'overtaken') {
          const unmet = await unmetInCluster(context.cluster, { ...node, role: boot.role }, boot, claim);
          return unmet ? waiting(unmet) : done(surprise ? 'overtaken' : verdict.kind);
        }
        if (verdict.kind === 'booting') {
          if (input.node.role === 'controlplane') context.cluster.settling.sawUnwell(node.name);
          return notReady(context.cluster, node, boot, verdict.unmet);
        }
        const cameBack = `came back on ${verdict.running}, not ${verdict.wanted}`;
        if (verdict.kind === 'wrong-schematic') {
          // It is at the target version, so no plan would find it behind. Its claim keeps every run from passing it.
          const finding = about(
            node,
            'WrongSchematic',
            `${cameBack}, and may lack extensions. Install the right image`,
          );
          return blockedUntilFixed({ ...finding, commands: [extensionsCommand(node.address)] });
        }
        if (claim.installed === 'unknown') {
          await amendClaim(context, node.name, claim, UNSENT);
          return done('withdrawn');
        }
        const isRetagged = boot.version !== claim.version && releaseOf(boot.version) === releaseOf(claim.version);
        const cause = `Talos rolled it back${isRetagged ? ", or the image's tag is not the version that it reports" : ''}`;
        const failed = { reason: 'RolledBack', message: `${node.name} ${cameBack}: ${cause}.` } as const;
        return done(await amendClaim(context, node.name, claim, failing(failed)));
      },
    ),
  };
}

async function notReady(cluster: Cluster, node: ClusterNode, boot: Boot, unmet: string[]): Promise<Outcome<never>> {
  const state = `is up on ${boot.version} but not ready: ${unmet.join('; ')}`;
  const pod = STATIC_PODS.find((name) =>
    unmet.some((fault) => fault.startsWith(`${staticPodFault(name, node.name)} `)),
  );
  const crash = pod && (await crashOf(cluster.machine(node), pod));
  const finding = about(node, 'NotReady', crash ? `${state}. As for ${pod}, ${crash.cause}` : state);
  return crash?.isCrashLoop ? blockedUntilFixed(finding) : waiting(finding);
}

async function unmetInCluster(
  cluster: Cluster,
  node: ClusterNode & NodeRef,
  boot: Boot,
  { faults }: Claim,
): Promise<Finding | undefined> {
  // A Node stays Ready through a quick reboot, so only a status from this boot counts.
  if (!node.ready || node.bootId !== boot.id) {
    const finding = about(node, 'NotReady', 'is up, but its kubelet has not reported Ready since the boot');
    return { ...finding, commands: [describeNodeCommand(node.name)] };
  }
  if (node.role === 'worker') return undefined;
  const fault = memberFault((await readEtcdMember(cluster, node)).view);
  if (fault) {
    const finding = about(node, 'EtcdUnhealthy', `is Ready, but its etcd member ${fault}`);
    return { ...finding, commands: [serviceLogCommand(node.address, 'etcd')] };
  }
  if (faults?.includes(staticPodFault('kube-apiserver', node.name))) return undefined;
  // Talos calls itself ready before it has heard of its static pods, and the kubelet may use another API server.
  const unmet = await unmetByStaticPod(cluster, node, 'kube-apiserver');
  if (!unmet) return undefined;
  const finding = about(node, 'NotReady', `is Ready, but its API server is not: ${unmet.cause}`);
  return { ...finding, commands: [containersCommand(node.address)] };
}

/** A node may come back at another address, or be deleted while it is down. */
async function currentAddress(cluster: Cluster, { name, address }: NodeRef): Promise<string> {
  try {
    return ((await cluster.nodes.get(name)) ?? (await requireNode(cluster, name))).address;
  } catch (error) {
    if (error instanceof Trouble && error.severity === 'transient') return address;
    throw error;
  }
}

function about({ name, address }: Pick<NodeRef, 'name' | 'address'>, reason: Reason, state: string): Finding {
  return { reason, message: sentence(`${name} ${state}`), node: name, commands: [kernelLogCommand(address)] };
}

/** A node that is down has no log to read. */
function unanswering(node: NodeRef, reason: Reason, state: string): Finding {
  return { ...about(node, reason, state), commands: [reachCommand(node.address)] };
}
