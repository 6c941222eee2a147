export type InstallVerdict = 'installed' | 'failed' | 'not-sent' | 'unknown';

/** How far a node's clock is trusted to be from ours. */
const CLOCK_SKEW_MS = 60_000;
const OUTPUT_LINES = 12;
const OUTPUT_CHARACTERS = 2_000;

/**
 * What became of an install whose reply was lost, by this boot's `machined` log, read while no installer runs.
 * Talos 1.13 writes `installer_image=X,` and 1.14 `"installer_image": "X"`.
 */
export function judgeInstallLog(log: string, image: string, sentAt: number): InstallVerdict {
  const all = log.split('\n');
  // Only the lifecycle service's own lines count. The installer's output could say anything, and the request log calls
  // a good install "upgrade failed" when its caller has gone, which is just when this is read.
  const lines = all.filter((line) => !/upgrade progress|\[\/machine\./.test(line));
  const start = lines.findLastIndex((line) => /starting upgrade.*installer_image/.test(line));
  const startLine = lines[start];
  if (startLine === undefined) {
    // The log is a ring, so a missing start proves something only if older lines are still there.
    const oldest = all.map(timeOf).find((time) => time !== undefined);
    return oldest !== undefined && oldest <= sentAt ? 'not-sent' : 'unknown';
  }

  const after = lines.slice(start + 1);
  if (after.some((line) => /upgrade failed\W.*exit_code/.test(line))) {
    const beforeOurs = (timeOf(startLine) ?? sentAt) < sentAt - CLOCK_SKEW_MS;
    return beforeOurs ? 'not-sent' : 'failed';
  }
  const ours = startLine.match(/installer_image(?:=|": ?")([^\s,"]+)/)?.[1] === image;
  return ours && after.some((line) => line.includes('upgrade completed')) ? 'installed' : 'unknown';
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
