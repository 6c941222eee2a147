import { setTimeout as sleep } from 'node:timers/promises';
import type { RebootOptions, Setback } from '../../api/activities.js';
import { blocked, done, type Outcome, waiting } from '../../api/outcome.js';
import type { Reason } from '../../api/reasons.js';
import { kernelLogCommand, serviceLogCommand } from '../../domain/commands.js';
import type { Claim } from '../../domain/node/claim.js';
import { claimToInstall, failing, hasArrived } from '../../domain/node/claim-rules.js';
import { endOfLog, type InstallVerdict, judgeInstallLog, tailOfInstaller } from '../../domain/node/install-log.js';
import { isIdle, standingFaults } from '../../domain/node/readiness.js';
import { chooseUpgradeCall } from '../../domain/node/upgrade-call.js';
import { type ClusterNode, claimOf, writeClaim } from '../../kubernetes/nodes.js';
import type { Clusters } from '../../operations/clusters.js';
import { readBooted, requireNode } from '../../operations/node.js';
import { readBoot, readStage } from '../../talos/boot.js';
import { TalosError } from '../../talos/errors.js';
import type { Machine } from '../../talos/machine.js';
import { install, isInstalling, legacyUpgrade, pullInstaller } from '../../talos/upgrade.js';
import { type ActivityContext, defineActivity } from '../activity.js';
import { requireLock } from '../cluster/lock.js';
import { amendClaim } from './claims.js';
import { lastGates, SEND_WINDOW_MS } from './last-gates.js';

/** The claim under which the install was taken, or why the node is not going on to a boot. */
type Installation = Claim | Setback;

type Evidence = InstallVerdict | 'installing' | 'taken';

/** How often a call that has not returned is checked on, in case its reply was lost between two probes. */
const CHECK_ON_CALL_MS = 20_000;
/** Enough to find one with a time in it. */
const LOG_END_LINES = 20;

export function installActivities(clusters: Clusters) {
  return {
    installNode: defineActivity(clusters, async (context, options: RebootOptions): Promise<Outcome<Installation>> => {
      const node = await requireNode(context.cluster, options.node.name);
      const claim = claimToInstall(claimOf(node));
      if (typeof claim === 'string' || claim.installed) return done(claim);
      const attempt = new Attempt(context, node, options);
      return (claim.sent && (await attempt.recover(claim))) || attempt.send(claim);
    }),
  };
}

class Attempt {
  readonly #machine: Machine;

  constructor(
    private readonly context: ActivityContext,
    private readonly node: ClusterNode,
    private readonly options: RebootOptions,
  ) {
    this.#machine = context.cluster.machine(node);
  }

  /** Marks the install as sent, and sends it. Of two attempts that race, only the one whose mark is written may. */
  async send(unsent: Claim): Promise<Outcome<Installation>> {
    const { context, node, options } = this;
    const machine = this.#machine;
    const { version, system } = await readBooted(machine);
    const { api, staged } = chooseUpgradeCall(version, system.kernelArgs, options);
    // The installer never pulls, and the image may have been collected during a long drain.
    const storedAs = api === 'lifecycle' ? await pullInstaller(machine, unsent.image, context.signal) : undefined;
    const logTime = api === 'lifecycle' ? endOfLog(await machine.log('machined', LOG_END_LINES)) : undefined;

    const readAt = Date.now();
    const boot = await readBoot(machine);
    if (hasArrived(boot, unsent)) {
      return done(unsent.sent ? unsent : 'unclaimed');
    }
    if (!isIdle(boot)) return this.#waiting('NodeBusy', `is ${boot.stage}, not running`);
    const gates =
      api === 'legacy' ? await lastGates(context, node, { ...unsent, bootId: boot.id }, options) : undefined;
    if (gates?.causes.length) return waiting(...gates.causes);
    const sendBy = gates?.sendBy ?? readAt + SEND_WINDOW_MS;

    // Until its kubelet is up, a machine's faults are only those of any boot.
    const faults = node.ready && node.bootId === boot.id ? standingFaults(boot, unsent.faults) : [];
    const before = { platform: system.platform, kernelArgs: system.kernelArgs.inEffect };
    const sent = { at: new Date().toISOString(), api, storedAs, logTime };
    const claim = { ...unsent, run: context.call.run, bootId: boot.id, from: boot.version, before, faults, sent };
    await requireLock(context);
    await writeClaim(context.cluster.kubernetes, node, claim);
    if (storedAs) return this.#install(claim, storedAs, sendBy);
    return this.#upgrade(claim, { stage: staged, force: gates?.members === 2 }, sendBy);
  }

  /** Finds out what became of a marked install. Returns nothing when it is proved that it never arrived. */
  async recover(claim: Claim): Promise<Outcome<Installation> | undefined> {
    const { context, node } = this;
    switch (await this.#settledEvidence(claim)) {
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
        if (context.call.retried === 'InstallOutcomeUnknown') return this.#installed(claim, 'unknown');
        return blocked({
          reason: 'InstallOutcomeUnknown',
          message:
            `Belay cannot tell whether ${claim.version} was installed on ${node.name}, and a second install would ` +
            'destroy its fallback. On retry it reboots the node, and installs only if the old version comes up.',
          node: node.name,
          commands: [serviceLogCommand(node.address, 'machined')],
        });
    }
  }

  async #upgrade(
    claim: Claim,
    how: { stage: boolean; force: boolean },
    sendBy: number,
  ): Promise<Outcome<Installation>> {
    const upgrade = { ...how, image: claim.image, rebootMode: this.options.rebootMode };
    const accepted = await this.#follow(
      claim,
      legacyUpgrade(this.#machine, upgrade, sendBy).then(() => true),
    );
    // Staging cannot interrupt a boot that never ends. The image is noted for the next boot, and the reboot is ours.
    if (accepted && how.stage && (await readStage(this.#machine)).stage === 'booting')
      return this.#installed(claim, 'yes');
    // The reply means only that the request was seen. Talos drops it silently if another sequence holds its lock.
    return (await this.recover(claim)) ?? this.#waiting('UpgradeIgnored', 'accepted the upgrade but did not start it');
  }

  async #install(claim: Claim, storedAs: string, sendBy: number): Promise<Outcome<Installation>> {
    const output: string[] = [];
    const exitCode = await this.#follow(
      claim,
      install(this.#machine, storedAs, sendBy, (piece) => output.push(piece)),
    );
    if (exitCode === undefined) return this.#waiting('Installing', 'did not report the end of its install');
    if (exitCode === 0) return this.#installed(claim, 'yes');
    return this.#failed(claim, `It exited with code ${exitCode}:\n${tailOfInstaller(output.join(''))}`);
  }

  /** Waits for a call, or until the node shows that it is over. To stop waiting does not cancel the call. */
  async #follow<T>(claim: Claim, call: Promise<T>): Promise<T | undefined> {
    const over = new AbortController();
    const signal = AbortSignal.any([over.signal, this.context.signal]);
    const checkOn = async () => {
      for (;;) {
        await sleep(CHECK_ON_CALL_MS, undefined, { signal });
        const evidence = await this.#evidence(claim).catch(() => 'installing');
        if (evidence !== 'installing' && evidence !== 'not-sent') return undefined;
      }
    };
    try {
      return await Promise.race([call, checkOn()]);
    } catch (error) {
      // An installer that is already running may be writing this very image, so the mark stays and the log decides.
      const refused = error instanceof TalosError && error.refused && !error.details.includes('already in progress');
      // The refusal says nothing of an earlier send, which may be the very call that this one collided with.
      if (refused) await amendClaim(this.context, this.node.name, claim, { sent: claimOf(this.node)?.sent });
      throw error;
    } finally {
      over.abort();
    }
  }

  /** The attempt that wrote the mark may still be about to send, so "not sent" must hold for its whole window. */
  async #settledEvidence(claim: Claim): Promise<Evidence> {
    const windowEnds = Date.now() + SEND_WINDOW_MS;
    for (let pause = 20; ; pause *= 2) {
      const final = Date.now() >= windowEnds;
      const evidence = await this.#evidence(claim);
      if (final || evidence !== 'not-sent') return evidence;
      await sleep(Math.min(pause, 500), undefined, { signal: this.context.signal });
    }
  }

  async #evidence({ bootId, image, sent }: Claim): Promise<Evidence> {
    const boot = await readStage(this.#machine);
    if (boot.id !== bootId || !isIdle(boot)) return 'taken';
    if (sent?.api !== 'lifecycle') return 'not-sent';
    if (await isInstalling(this.#machine)) return 'installing';
    return judgeInstallLog(await this.#machine.log('machined'), image, sent);
  }

  async #installed(claim: Claim, installed: 'yes' | 'unknown'): Promise<Outcome<Installation>> {
    await amendClaim(this.context, this.node.name, claim, { installed });
    return done({ ...claim, installed });
  }

  /** The node still runs its old version, so it goes back into service. */
  async #failed(claim: Claim, detail: string): Promise<Outcome<Installation>> {
    const message = `The installer of ${claim.version} failed on ${this.node.name}, which was not rebooted. ${detail}`;
    await amendClaim(this.context, this.node.name, claim, failing({ reason: 'InstallFailed', message }));
    return done('failed');
  }

  #waiting(reason: Reason, state: string): Outcome<never> {
    const { name, address } = this.node;
    return waiting({ reason, message: `${name} ${state}.`, node: name, commands: [kernelLogCommand(address)] });
  }
}
