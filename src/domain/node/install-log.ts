import type { Claim } from './claim.js';

export type InstallVerdict = 'installed' | 'failed' | 'not-sent' | 'unknown';

/** The errors with which the lifecycle service gives up before it has started the installer. */
export const NOTHING_WRITTEN =
  /upgrade failed: (installer image \S+ not found in containerd store|failed to create (lease|container|task))/;

const OUTPUT_LINES = 12;
const OUTPUT_CHARACTERS = 2_000;

/**
 * What became of an install whose reply was lost, by this boot's `machined` log, read while no installer runs.
 * Talos 1.13 writes `installer_image=X,` and 1.14 `"installer_image": "X"`.
 */
export function judgeInstallLog(log: string, image: string, sent: NonNullable<Claim['sent']>): InstallVerdict {
  // A claim may lack the node's own time. Its age is then counted back from the log's end, as the clocks may differ.
  const since = sent.logTime ?? (endOfLog(log) ?? 0) - (Date.now() - Date.parse(sent.at));
  // The installer's output could say anything.
  const lines = log.split('\n').filter((line) => !line.includes('upgrade progress'));
  const start = lines.findLastIndex((line) => /starting upgrade.*installer_image/.test(line));
  const startLine = lines[start];
  if (startLine === undefined) {
    // The log is a ring, so a missing start proves something only if older lines are still there.
    const oldest = lines.map(timeOf).find((time) => time !== undefined);
    return oldest !== undefined && oldest <= since ? 'not-sent' : 'unknown';
  }

  // The request log calls a good install "upgrade failed" when its caller has gone, which is just when this is read.
  const after = lines.slice(start + 1);
  const own = after.filter((line) => !line.includes('[/machine.'));
  if (own.some((line) => /upgrade failed\W.*exit_code/.test(line))) {
    const endedAt = timeOf(own.findLast((line) => line.includes('exit_code')) ?? '') ?? Number.POSITIVE_INFINITY;
    return endedAt <= since ? 'not-sent' : 'failed';
  }
  if (own.some((line) => line.includes('upgrade completed'))) {
    const installed = startLine.match(/installer_image(?:=|": ?")([^\s,"]+)/)?.[1];
    return installed === (sent.storedAs ?? image) ? 'installed' : 'unknown';
  }
  const isRefusal = (line: string) =>
    line.includes('[/machine.LifecycleService/Upgrade]') && NOTHING_WRITTEN.test(line);
  return after.some(isRefusal) ? 'not-sent' : 'unknown';
}

/** The time of a log's last line, by the node's clock. */
export function endOfLog(log: string): number | undefined {
  return log
    .split('\n')
    .map(timeOf)
    .findLast((time) => time !== undefined);
}

/** The end of an installer's output, short of the point at which it starts to quote a config that it rejects. */
export function tailOfInstaller(output: string): string {
  const rejection = /error loading machine configuration|machine configuration is invalid|unknown keys found/.exec(
    output,
  );
  const fitToShow = rejection ? `${output.slice(0, rejection.index)}${rejection[0]} (see the machined log)` : output;
  return fitToShow.trimEnd().split('\n').slice(-OUTPUT_LINES).join('\n').slice(-OUTPUT_CHARACTERS);
}

/** Talos keeps its clock in UTC. */
function timeOf(line: string): number | undefined {
  const [, year, month, day, time] = line.match(/(\d{4})[/-](\d\d)[/-](\d\d)[ T](\d\d:\d\d:\d\d(?:\.\d{1,3})?)/) ?? [];
  return time === undefined ? undefined : Date.parse(`${year}-${month}-${day}T${time}Z`);
}
