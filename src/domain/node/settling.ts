/** Six of Talos' health checks. */
const LONGEST_HOLD_MS = 30_000;

/**
 * Tells when a machine that was not ready can be counted on again. Under load, Talos turns ready and then not ready
 * once more, so a machine has to stay well for as long as it was seen unwell: a slow one gets time, and a quick one
 * costs none. Times are the worker's own.
 */
export class Settling {
  readonly #spells = new Map<string, { first: number; last: number }>();

  sawUnwell(node: string, now = performance.now()): void {
    this.#spells.set(node, { first: this.#spells.get(node)?.first ?? now, last: now });
  }

  /** Asked of a machine that is well at this moment. */
  hasSettled(node: string, now = performance.now()): boolean {
    const spell = this.#spells.get(node);
    if (spell && now - spell.last < Math.min(spell.last - spell.first, LONGEST_HOLD_MS)) return false;
    this.#spells.delete(node);
    return true;
  }
}
