import type { Finding } from '../../api/finding.js';

const MAX_FINDINGS = 100;

/** Findings travel in workflow history, so their number is capped. Every reason keeps a share, and the rest a count. */
export function bound(findings: Finding[]): Finding[] {
  if (findings.length <= MAX_FINDINGS) return findings;
  const totals = new Map<string, number>();
  for (const { reason } of findings) totals.set(reason, (totals.get(reason) ?? 0) + 1);
  const kept = (share: number) => [...totals.values()].reduce((sum, total) => sum + Math.min(total, share), 0);
  let share = 1;
  while (kept(share + 1) <= MAX_FINDINGS) share += 1;

  const seen = new Map<string, number>();
  return findings.flatMap((finding) => {
    const { reason } = finding;
    const count = (seen.get(reason) ?? 0) + 1;
    seen.set(reason, count);
    if (count <= share) return [finding];
    return count === share + 1 ? [{ reason, message: `And ${(totals.get(reason) ?? 0) - share} more like this.` }] : [];
  });
}
