// tuppr reads cron with netresearch/go-cron. This writes such a schedule in Belay's dialect, with the same starts.

interface Field {
  least: number;
  most: number;
  names?: string[];
}

const MONTHS = 'jan feb mar apr may jun jul aug sep oct nov dec'.split(' ');
const WEEKDAYS = 'sun mon tue wed thu fri sat'.split(' ');
const FIELDS: Field[] = [
  { least: 0, most: 59 },
  { least: 0, most: 23 },
  { least: 1, most: 31 },
  { least: 1, most: 12, names: MONTHS },
  // Both 0 and 7 are Sunday, and a step counts both.
  { least: 0, most: 7, names: WEEKDAYS },
];

/** What it does not understand stays as it is, for the request's schema to judge. */
export function fromTupprCron(cron: string): { start: string; timezone?: string } {
  // A zone in the schedule outranks the window's.
  const [prefix = '', , timezone] = /^\s*(?:CRON_)?TZ=(["']?)(\S+)\1 /.exec(cron) ?? [];
  const written = cron.slice(prefix.length).trim().split(/\s+/);
  const fields = written.map((text, index) => {
    const terms = text.replaceAll('?', '*').split(',').filter(Boolean);
    return terms.includes('*') ? '*' : terms.map((term) => spellOut(term, FIELDS[index])).join();
  });
  // There the day and the weekday must both match.
  const [, , day, , weekday] = fields;
  if (weekday !== undefined && weekday !== '*' && day !== '*') fields[4] = `+${weekday}`;
  return { start: fields.join(' '), ...(timezone && { timezone }) };
}

/** Lists the values of a range, unless it plainly ascends. It may have a step, or wrap around as `FRI-MON` does. */
function spellOut(term: string, field: Field | undefined): string {
  const [, low, high, step] = /^(\w+)(?:-(\w+))?(?:\/([1-9]\d*))?$/.exec(term) ?? [];
  if (!field || low === undefined || (high ?? step) === undefined) return term;
  const { least, most } = field;
  const first = valueOf(low, field);
  const last = high === undefined ? most : valueOf(high, field);
  if (first === undefined || last === undefined || (step === undefined && first < last)) return term;

  const cycle = most - least + 1;
  const length = Math.floor(((last - first + cycle) % cycle) / Number(step ?? 1)) + 1;
  return Array.from({ length }, (_, index) => least + ((first - least + index * Number(step ?? 1)) % cycle)).join();
}

function valueOf(word: string, { least, most, names = [] }: Field): number | undefined {
  const value = /^\d+$/.test(word) ? Number(word) : least + names.indexOf(word.toLowerCase());
  return value >= least && value <= most ? value : undefined;
}
