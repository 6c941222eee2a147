import { done, waiting } from '../../../api/outcome.js';
import type { Claim } from '../../../domain/node/claim.js';
import { hasArrived, UNSENT } from '../../../domain/node/claim-rules.js';
import { isAsPlanned, isFulfilled, isStillWanted } from '../../../domain/node/expectation.js';
import { endOfLog, judgeInstallLog } from '../../../domain/node/install-log.js';
import { readLastUpgrade } from '../../../domain/node/last-upgrade.js';
import { originOf } from '../../../domain/node/origin.js';
import { isIdle } from '../../../domain/node/readiness.js';
import { chooseUpgradeCall } from '../../../domain/node/upgrade-call.js';
import type { ConfiguredSystem } from '../../../domain/trust/annotations.js';
import { installerRefusal, loweringRefusal, trustedGoalOf } from '../../../domain/trust/images.js';
import { type ClusterNode, claimOf, getNode, writeClaim } from '../../../kubernetes/nodes.js';
import { readRebootFacts } from '../../../operations/expectation.js';
import { readBooted } from '../../../operations/node.js';
import { refuseIf } from '../../../operations/trust.js';
import { readStage } from '../../../talos/boot.js';
import { TalosError } from '../../../talos/errors.js';
import { collectResult } from '../../../talos/long-calls.js';
import { install, type LegacyUpgrade, legacyUpgrade, pullInstaller } from '../../../talos/upgrade.js';
import { requireLock } from '../../cluster/lock.js';
import { amendClaim } from '../claims.js';
import { lastGates, SEND_WINDOW_MS } from '../last-gates.js';
import { type Attempt, type Installation, keyOf, pulling, type Reply, waitingOn } from './attempt.js';
import { follow } from './follow.js';

/** A write of the mark that takes this long has used up much of the window for sending. */
const SLOW_WRITE_MS = SEND_WINDOW_MS / 2;

/** Marks the install as sent, and sends it. Of two attempts that race, only the one whose mark is written may. */
export async function send(attempt: Attempt, unsent: Claim): Promise<Installation> {
  const { context, node, machine, options } = attempt;
  const { intent } = options;
  const { boots, trust } = context.cluster;
  if (!node) return done('removed');
  // Anything that may patch a Node can rewrite its claim, so only the plan says what is installed.
  if (unsent.image !== intent.image || unsent.purpose !== (intent.purpose ?? 'talos')) return withdraw(attempt, unsent);
  const { version, system, installer } = await readBooted(context.cluster, machine);
  const { api, staged } = chooseUpgradeCall(version, system.kernelArgs, options);
  // The installer never pulls, and the image may have been collected during a long drain.
  const pulled = await pull(attempt, unsent.image, api, system);
  if (!pulled) return pulling(attempt);
  const storedAs = pulled.value;
  const log = storedAs === undefined ? '' : await machine.log('machined');

  const readAt = Date.now();
  const [boot, facts] = await Promise.all([boots.read(machine), readRebootFacts(machine, intent.reboot)]);
  const isOver = unsent.purpose === 'reinstall' ? boot.id !== unsent.bootId : hasArrived(boot, unsent);
  if (isOver) return done(unsent.sent ? unsent : 'changed');
  const mayStart = !intent.isAdopted && !intent.isArmed && !isFulfilled(intent, { ...boot, ...facts });
  if (!mayStart || !isStillWanted(intent, node) || !isAsPlanned(intent, boot)) return withdraw(attempt, unsent);
  const goal = trustedGoalOf(trust, { ...node, machine: system });
  const noted = intent.purpose === 'revert' ? readLastUpgrade(node.annotations)?.from.version : undefined;
  refuseIf(loweringRefusal(trust, { node: node.name, image: unsent.image, running: boot.version, goal, noted }));
  if (!isIdle(boot)) return waitingOn(attempt, 'NodeBusy', `is ${boot.stage}, not running`);
  const gates = api === 'legacy' ? await lastGates(context, node, { ...unsent, bootId: boot.id }, options) : undefined;
  if (gates?.causes.length) return waiting(...gates.causes);
  const windowEnd = gates?.sendBy ?? readAt + SEND_WINDOW_MS;

  const earlierNote = unsent.earlierNote ?? JSON.stringify(readLastUpgrade(node.annotations)) ?? '';
  const sent = { at: new Date().toISOString(), api, storedAs, logTime: endOfLog(log) };
  const origin = {
    ...originOf(unsent, node, boot, system),
    fromImage: installer,
    seal: system.sealOf?.(node.name, installer),
    hadPendingConfig: facts.hasPendingConfig,
  };
  const claim: Claim = { ...unsent, run: context.call.run, ...origin, sent, earlierNote };
  // Whoever installed this very image on this boot, a second install would destroy the fallback.
  if (judgeInstallLog(log, claim.image, sent) === 'installed') claim.installed = 'yes';
  await requireLock(context);
  const writeBegan = performance.now();
  const marked = await writeClaim(context.cluster.kubernetes, node, claim);
  if (claim.installed) return done(claim);
  const sendBy =
    performance.now() - writeBegan < SLOW_WRITE_MS ? windowEnd : await reopenWindow(attempt, marked, claim);

  const upgrade = { image: claim.image, stage: staged, force: gates?.members === 2, rebootMode: options.rebootMode };
  const start = (stop: AbortSignal) =>
    storedAs ? runInstaller(attempt, storedAs, sendBy) : callUpgrade(attempt, upgrade, sendBy, stop);
  const reply = (stop: AbortSignal) =>
    start(stop).catch((error: unknown) => ({ refusal: asRefusal(error), earlier: unsent.sent }));
  return follow(attempt, claim, attempt.calls.join(keyOf(attempt, claim), reply));
}

async function withdraw(attempt: Attempt, unsent: Claim): Promise<Installation> {
  if (unsent.sent) await amendClaim(attempt.context, attempt.name, unsent, UNSENT);
  return done('changed');
}

/**
 * An admission webhook can hold every write of the mark for longer than the window lasts, so the readings are made
 * again. This attempt is still the current one after the window opens, so any successor's wait outlasts it.
 */
async function reopenWindow(attempt: Attempt, node: ClusterNode, claim: Claim): Promise<number> {
  const gates =
    claim.sent?.api === 'legacy' ? await lastGates(attempt.context, node, claim, attempt.options) : undefined;
  const sendBy = gates?.sendBy ?? Date.now() + SEND_WINDOW_MS;
  const [boot, now] = await Promise.all([
    readStage(attempt.machine),
    getNode(attempt.context.cluster.kubernetes, node.name),
    requireLock(attempt.context),
  ]);
  const isOurs = now && claimOf(now)?.sent?.at === claim.sent?.at && isStillWanted(attempt.options.intent, now);
  return isOurs && !gates?.causes.length && boot.id === claim.bootId && isIdle(boot) ? sendBy : 0;
}

/** The value is the name under which the lifecycle API finds the image. The legacy call pulls for itself. */
export async function pull(
  attempt: Attempt,
  image: string,
  api: string,
  machine: ConfiguredSystem,
): Promise<{ value: string | undefined } | undefined> {
  const self = attempt.node ?? { ...attempt.options.intent.node, annotations: {} };
  refuseIf(installerRefusal(attempt.context.cluster.trust, { ...self, machine }, image));
  if (api !== 'lifecycle') return { value: undefined };
  const key = JSON.stringify([attempt.context.call.run, attempt.name, image]);
  return collectResult(attempt.context.cluster.pulls.join(key, (stop) => pullInstaller(attempt.machine, image, stop)));
}

async function callUpgrade(
  attempt: Attempt,
  upgrade: LegacyUpgrade,
  sendBy: number,
  stop: AbortSignal,
): Promise<Reply> {
  await legacyUpgrade(attempt.machine, upgrade, sendBy, stop);
  return { api: 'legacy', staged: upgrade.stage };
}

async function runInstaller(attempt: Attempt, storedAs: string, sendBy: number): Promise<Reply> {
  const output: string[] = [];
  const exitCode = await install(attempt.machine, storedAs, sendBy, (piece) => output.push(piece));
  return { api: 'lifecycle', exitCode, output: output.join('') };
}

/** Throws any other error. An installer that already runs may be writing this very image, so its log must decide. */
function asRefusal(error: unknown): TalosError {
  if (error instanceof TalosError && error.refused && !error.details.includes('already in progress')) return error;
  throw error;
}
