import { setTimeout as sleep } from 'node:timers/promises';
import type { Claim } from '../domain/node/claim.js';
import { type InstallVerdict, judgeInstallLog } from '../domain/node/install-log.js';
import { isIdle } from '../domain/node/readiness.js';
import { readStage } from '../talos/boot.js';
import type { Machine } from '../talos/machine.js';
import { isInstalling } from '../talos/upgrade.js';

export type Evidence = InstallVerdict | 'installing' | 'taken';

/** What a machine shows of the install that a claim marks. */
export async function evidenceOf(machine: Machine, { bootId, image, sent }: Claim): Promise<Evidence> {
  const boot = await readStage(machine);
  if (boot.id !== bootId || !isIdle(boot)) return 'taken';
  if (sent?.api !== 'lifecycle') return 'not-sent';
  if (await isInstalling(machine)) return 'installing';
  return judgeInstallLog(await machine.log('machined'), image, sent);
}

/** The attempt that wrote the mark may still be about to send, so "not sent" must hold for its whole window. */
export async function settledEvidenceOf(
  machine: Machine,
  claim: Claim,
  windowMs: number,
  signal: AbortSignal,
): Promise<Evidence> {
  const windowEnds = Date.now() + windowMs;
  for (let pause = 20; ; pause *= 2) {
    const final = Date.now() >= windowEnds;
    const evidence = await evidenceOf(machine, claim);
    if (final || evidence !== 'not-sent') return evidence;
    await sleep(Math.min(pause, 500), undefined, { signal });
  }
}
