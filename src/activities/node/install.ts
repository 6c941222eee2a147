import type { RebootOptions, Setback } from '../../api/activities.js';
import { type Finding, Trouble } from '../../api/finding.js';
import { blocked, done, type Outcome, waiting } from '../../api/outcome.js';
import type { Reason } from '../../api/reasons.js';
import { claimInstalls } from '../../api/stages.js';
import { kernelLogCommand, serviceLogCommand } from '../../domain/commands.js';
import type { Claim } from '../../domain/node/claim.js';
import { failing, hasArrived, presumedSent, UNSENT } from '../../domain/node/claim-rules.js';
import { isAsPlanned, isStillWanted } from '../../domain/node/expectation.js';
import { endOfLog, judgeInstallLog, tailOfInstaller } from '../../domain/node/install-log.js';
import { readLastUpgrade } from '../../domain/node/last-upgrade.js';
import { isIdle, standingFaults } from '../../domain/node/readiness.js';
import { chooseUpgradeCall } from '../../domain/node/upgrade-call.js';
import type { System } from '../../domain/observation.js';
import type { ConfiguredSystem } from '../../domain/trust/annotations.js';
import { installerRefusal, loweringRefusal, trustedGoalOf } from '../../domain/trust/images.js';
import { type ClusterNode, claimOf, getNode, writeClaim } from '../../kubernetes/nodes.js';
import type { Clusters } from '../../operations/clusters.js';
import { evidenceOf, settledEvidenceOf } from '../../operations/install-evidence.js';
import { noticingRemoval, readBooted } from '../../operations/node.js';
import { refuseIf } from '../../operations/trust.js';
import { readBoot, readStage } from '../../talos/boot.js';
import { TalosError } from '../../talos/errors.js';
import { collectResult, type LongCall, LongCalls } from '../../talos/long-calls.js';
import type { Machine } from '../../talos/machine.js';
import { install, type LegacyUpgrade, legacyUpgrade, PULL_DEADLINE_MS, pullInstaller } from '../../talos/upgrade.js';
import { type ActivityContext, defineActivity } from '../activity.js';
import { requireLock } from '../cluster/lock.js';
import { amendClaim } from './claims.js';
import { clearNode } from './clear-node.js';
import { lastGates, SEND_WINDOW_MS } from './last-gates.js';

type Context = ActivityContext<{ call: LongCall<Reply>; checkedAt: number }>;

/** The claim under which the install was taken or has failed, or why none was sent. */
type Installation = Outcome<Claim | Setback>;

/** How an upgrade call ended. A refusal keeps the mark that the claim had before the call. */
type Reply =
  | { api: 'legacy'; staged: boolean }
  | { api: 'lifecycle'; exitCode: number | undefined; output: string }
  | { refusal: TalosError; earlier: Claim['sent'] };

/** How long a call has to show on the node before it is checked on, in case its reply was lost between two probes. */
const CHECK_ON_CALL_MS = 20_000;
/** A write of the mark that takes this long has used up much of the window for sending. */
const SLOW_WRITE_MS = SEND_WINDOW_MS / 2;

export function installActivities(clusters: Clusters) {
  const calls = new LongCalls<Reply>();
  return {
    installNode: defineActivity(clusters, async (context: Context, options: RebootOptions & { claim?: Claim }) => {
      const { node: ref } = options.intent;
      const node = await getNode(context.cluster.kubernetes, ref.name);
      const attempt = new Attempt(context, node, options, calls);
      return noticingRemoval(context.cluster, ref, () => attempt.goOn(options.claim));
    }),
  };
}

class Attempt {
  readonly #name: string;
  readonly #address: string;
  readonly #machine: Machine;

  constructor(
    private readonly context: Context,
    /** Absent if it has been deleted. Its machine may still answer, and is then seen through. */
    private readonly node: ClusterNode | undefined,
    private readonly options: RebootOptions,
    private readonly calls: LongCalls<Reply>,
  ) {
    const self = node ?? options.intent.node;
    this.#name = self.name;
    this.#address = self.address;
    this.#machine = context.cluster.machine(self);
  }

  async goOn(remembered: Claim | undefined): Promise<Installation> {
    let claim = this.node && claimOf(this.node);
    if (!claim && remembered) {
      claim = await this.#restore(remembered);
      if (!claim) return this.#pulling();
    }
    if (!claim || !claimInstalls(claim)) return done('changed');
    if (claim.failed || claim.installed) return done(claim);
    if (!claim.sent) return this.#send(claim);
    const call = this.calls.find(this.#keyOf(claim));
    return call ? this.#follow(claim, call) : ((await this.#recover(claim)) ?? this.#send(claim));
  }

  /** Puts back a claim that has gone missing. Returns nothing while the image's name in the node's store is awaited. */
  async #restore(remembered: Claim): Promise<Claim | undefined> {
    const { version, system, installer } = await readBooted(this.#machine);
    const { api } = chooseUpgradeCall(version, system.kernelArgs, this.options);
    const { from } = this.options.intent;
    const isSameBoot = (await this.#machine.bootId()) === remembered.bootId;
    const pulled = isSameBoot ? await this.#pull(remembered.image, api, system) : { value: undefined };
    if (!pulled) return undefined;
    const note = readLastUpgrade(this.node?.annotations ?? {});
    const noted = note?.to.installer === remembered.image ? note.from.installer : undefined;
    const claim = {
      from,
      before: isSameBoot ? measureOf(system) : undefined,
      fromImage: isSameBoot ? installer : noted,
      ...presumedSent(remembered, { api, storedAs: pulled.value }),
    };
    return amendClaim(this.context, this.#name, claim, {});
  }

  /** Marks the install as sent, and sends it. Of two attempts that race, only the one whose mark is written may. */
  async #send(unsent: Claim): Promise<Installation> {
    const { context, node, options } = this;
    const { intent } = options;
    const machine = this.#machine;
    if (!node) return done('removed');
    // Anything that may patch a Node can rewrite its claim, so only the plan says what is installed.
    if (unsent.image !== intent.image) return this.#withdraw(unsent);
    const { version, system, installer } = await readBooted(machine);
    const { api, staged } = chooseUpgradeCall(version, system.kernelArgs, options);
    // The installer never pulls, and the image may have been collected during a long drain.
    const pulled = await this.#pull(unsent.image, api, system);
    if (!pulled) return this.#pulling();
    const storedAs = pulled.value;
    const log = storedAs === undefined ? '' : await machine.log('machined');

    const readAt = Date.now();
    const [boot, role] = await Promise.all([readBoot(machine), context.cluster.roles.ask(node)]);
    if (hasArrived(boot, unsent)) return done(unsent.sent ? unsent : 'changed');
    const mayStart = !intent.isAdopted && !intent.isArmed;
    if (!mayStart || !isStillWanted(intent, node) || !isAsPlanned(intent, { ...boot, role }))
      return this.#withdraw(unsent);
    const { trust } = context.cluster;
    const goal = trustedGoalOf(trust, { ...node, machine: system });
    refuseIf(loweringRefusal(trust, { node: node.name, image: unsent.image, running: boot.version, goal }));
    if (!isIdle(boot)) return this.#waiting('NodeBusy', `is ${boot.stage}, not running`);
    const gates =
      api === 'legacy' ? await lastGates(context, node, { ...unsent, bootId: boot.id }, options) : undefined;
    if (gates?.causes.length) return waiting(...gates.causes);
    const windowEnd = gates?.sendBy ?? readAt + SEND_WINDOW_MS;

    // Until its kubelet is up, a machine's faults are only those of any boot.
    const faults = node.ready && node.bootId === boot.id ? standingFaults(boot, unsent.faults) : [];
    const before = unsent.before ?? measureOf(system);
    const earlierNote = unsent.earlierNote ?? JSON.stringify(readLastUpgrade(node.annotations)) ?? '';
    const sent = { at: new Date().toISOString(), api, storedAs, logTime: endOfLog(log) };
    const origin = { bootId: boot.id, from: boot.version, fromImage: installer, before, faults };
    const claim: Claim = { ...unsent, run: context.call.run, ...origin, sent, earlierNote };
    // Whoever installed this very image on this boot, a second install would destroy the fallback.
    if (judgeInstallLog(log, claim.image, sent) === 'installed') claim.installed = 'yes';
    await requireLock(context);
    const writeBegan = performance.now();
    const marked = await writeClaim(context.cluster.kubernetes, node, claim);
    if (claim.installed) return done(claim);
    const sendBy = performance.now() - writeBegan < SLOW_WRITE_MS ? windowEnd : await this.#reopenWindow(marked, claim);

    const upgrade = { image: claim.image, stage: staged, force: gates?.members === 2, rebootMode: options.rebootMode };
    const start = (stop: AbortSignal) =>
      storedAs ? this.#install(storedAs, sendBy) : this.#upgrade(upgrade, sendBy, stop);
    const reply = (stop: AbortSignal) =>
      start(stop).catch((error: unknown) => ({ refusal: asRefusal(error), earlier: unsent.sent }));
    return this.#follow(claim, this.calls.join(this.#keyOf(claim), reply));
  }

  async #withdraw(unsent: Claim): Promise<Installation> {
    if (unsent.sent) await amendClaim(this.context, this.#name, unsent, UNSENT);
    return done('changed');
  }

  /**
   * An admission webhook can hold every write of the mark for longer than the window lasts, so the readings are made
   * again. This attempt is still the current one after the window opens, so any successor's wait outlasts it.
   */
  async #reopenWindow(node: ClusterNode, claim: Claim): Promise<number> {
    const gates = claim.sent?.api === 'legacy' ? await lastGates(this.context, node, claim, this.options) : undefined;
    const sendBy = gates?.sendBy ?? Date.now() + SEND_WINDOW_MS;
    const [boot, now] = await Promise.all([
      readStage(this.#machine),
      getNode(this.context.cluster.kubernetes, node.name),
      requireLock(this.context),
    ]);
    const isOurs = now && claimOf(now)?.sent?.at === claim.sent?.at && isStillWanted(this.options.intent, now);
    return isOurs && !gates?.causes.length && boot.id === claim.bootId && isIdle(boot) ? sendBy : 0;
  }

  /** The value is the name under which the lifecycle API finds the image. The legacy call pulls for itself. */
  async #pull(
    image: string,
    api: string,
    machine: ConfiguredSystem,
  ): Promise<{ value: string | undefined } | undefined> {
    const self = this.node ?? { ...this.options.intent.node, annotations: {} };
    refuseIf(installerRefusal(this.context.cluster.trust, { ...self, machine }, image));
    if (api !== 'lifecycle') return { value: undefined };
    const key = JSON.stringify([this.context.call.run, this.#name, image]);
    return collectResult(this.context.cluster.pulls.join(key, (stop) => pullInstaller(this.#machine, image, stop)));
  }

  async #upgrade(upgrade: LegacyUpgrade, sendBy: number, stop: AbortSignal): Promise<Reply> {
    await legacyUpgrade(this.#machine, upgrade, sendBy, stop);
    return { api: 'legacy', staged: upgrade.stage };
  }

  async #install(storedAs: string, sendBy: number): Promise<Reply> {
    const output: string[] = [];
    const exitCode = await install(this.#machine, storedAs, sendBy, (piece) => output.push(piece));
    return { api: 'lifecycle', exitCode, output: output.join('') };
  }

  /** Waits a moment for our own call. A node that is skipped while Talos still pulls must not go down later by itself. */
  async #follow(claim: Claim, call: LongCall<Reply>): Promise<Installation> {
    const { memory, signal } = this.context;
    if (memory.call !== call) signal.addEventListener('abort', () => call.drop());
    memory.call = call;
    const { value: reply } = (await collectResult(call)) ?? {};
    if (!reply) return this.#checkOn(claim, call);
    if ('refusal' in reply) {
      // The refusal says nothing of an earlier send, which may be the very call that this one collided with.
      await amendClaim(this.context, this.#name, claim, { sent: reply.earlier });
      throw reply.refusal;
    }
    if (reply.api === 'lifecycle') {
      if (reply.exitCode === undefined) return this.#waiting('Installing', 'did not report the end of its install');
      if (reply.exitCode === 0) return this.#installed(claim, 'yes');
      return this.#failed(claim, `It exited with code ${reply.exitCode}:\n${tailOfInstaller(reply.output)}`);
    }
    // Staging cannot interrupt a boot that never ends. The image is noted for the next boot, and the reboot is ours.
    if (reply.staged && (await readStage(this.#machine)).stage === 'booting') return this.#installed(claim, 'yes');
    // The reply means only that the request was seen. Talos drops it silently if another sequence holds its lock.
    return (await this.#recover(claim)) ?? this.#waiting('UpgradeIgnored', 'accepted the upgrade but did not start it');
  }

  /** A call that has not returned is given up once the node shows that it is over. */
  async #checkOn(claim: Claim, call: LongCall<Reply>): Promise<Installation> {
    const { memory } = this.context;
    if (Date.now() - (memory.checkedAt ?? call.startedAt) >= CHECK_ON_CALL_MS) {
      memory.checkedAt = Date.now();
      const evidence = await evidenceOf(this.#machine, claim).catch(() => 'installing');
      if (evidence !== 'installing' && evidence !== 'not-sent') call.drop();
    }
    if (claim.sent?.api !== 'legacy') return this.#waiting('Installing', 'is running its installer');
    // The legacy call answers once Talos has pulled the installer again. Its own drain follows, and respects no budget
    // for long, so the call is called off if the node does not stay clear until then.
    const { node, options } = this;
    if (!node || !options.drain) return this.#pulling();
    // Putting a cordon back can take long, or be refused.
    if (options.drain.enabled && !node.cordoned) call.drop();
    const { causes } = await clearNode(this.context, node, claim, options.drain, true).catch((error: unknown) => {
      // An API that is out of reach for a moment says nothing of the node.
      if (!(error instanceof Trouble) || error.severity !== 'transient') call.drop();
      throw error;
    });
    if (causes.length === 0) return this.#pulling();
    call.drop();
    return waiting(...causes);
  }

  /** Finds out what became of a marked install. Returns nothing when it is proved that it never arrived. */
  async #recover(claim: Claim): Promise<Installation | undefined> {
    const { call, signal } = this.context;
    switch (await settledEvidenceOf(this.#machine, claim, SEND_WINDOW_MS, signal)) {
      case 'not-sent':
        return undefined;
      case 'taken':
        return done(claim);
      case 'installing':
        return this.#waiting('Installing', 'is running its installer');
      case 'installed':
        return this.#installed(claim, 'yes');
      case 'failed':
        return this.#failed(claim, 'Its output is in the log of machined.');
      case 'unknown':
        if (call.retried === 'InstallOutcomeUnknown') return this.#installed(claim, 'unknown');
        return blocked({
          reason: 'InstallOutcomeUnknown',
          message:
            `Belay cannot tell whether ${claim.version} was installed on ${this.#name}, and a second install would ` +
            'destroy its fallback. On retry it reboots the node, and installs only if the old version comes up.',
          node: this.#name,
          commands: [serviceLogCommand(this.#address, 'machined')],
        });
    }
  }

  async #installed(claim: Claim, installed: 'yes' | 'unknown'): Promise<Installation> {
    return done(await amendClaim(this.context, this.#name, claim, { installed }));
  }

  /** The node still runs its old version, so it goes back into service. */
  async #failed(claim: Claim, detail: string): Promise<Installation> {
    const message = `The installer of ${claim.version} failed on ${this.#name}, which was not rebooted. ${detail}`;
    return done(await amendClaim(this.context, this.#name, claim, failing({ reason: 'InstallFailed', message })));
  }

  /** Another worker may mark the install again, so the key leaves the mark out. */
  #keyOf({ at, image }: Claim): string {
    return JSON.stringify([this.context.call.clusterId, this.#name, at, image]);
  }

  /** A pull is late when Talos gives up on it, whatever `nodes.timeout` says. */
  #pulling(): Installation {
    return {
      kind: 'waiting',
      findings: [this.#about('Pulling', 'is pulling its installer')],
      timeoutMs: PULL_DEADLINE_MS,
    };
  }

  #waiting(reason: Reason, state: string): Installation {
    return waiting(this.#about(reason, state));
  }

  #about(reason: Reason, state: string): Finding {
    return {
      reason,
      message: `${this.#name} ${state}.`,
      node: this.#name,
      commands: [kernelLogCommand(this.#address)],
    };
  }
}

function measureOf({ platform, kernelArgs, extensions }: System): Claim['before'] {
  return { platform, kernelArgs: kernelArgs.inEffect, extensions };
}

/** Throws any other error. An installer that already runs may be writing this very image, so its log must decide. */
function asRefusal(error: unknown): TalosError {
  if (error instanceof TalosError && error.refused && !error.details.includes('already in progress')) return error;
  throw error;
}
