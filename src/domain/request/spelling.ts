import { distance } from 'fastest-levenshtein';

/** The known word that `word` is most likely a slip for, if any is close. */
export function nearest(word: string, known: readonly string[]): string | undefined {
  const typed = bare(word);
  const tolerance = Math.max(typed.length > 3 ? 2 : 1, Math.floor(typed.length / 3));
  const [best] = known
    .map((candidate) => ({ candidate, edits: distance(typed, bare(candidate)) }))
    .filter(({ candidate, edits }) => edits <= tolerance || (typed.length > 2 && bare(candidate).startsWith(typed)))
    .sort((a, b) => a.edits - b.edits);
  return best?.candidate;
}

/** A word without its letter case, spaces, dashes and underscores. */
export function bare(word: string): string {
  return word.toLowerCase().replace(/[\s_-]/g, '');
}

/** A sentence to follow "… is not known". */
export function suggest(word: string, known: readonly string[]): string {
  const guess = nearest(word, known);
  return guess === undefined ? `Choose from: ${known.join(', ')}.` : `Did you mean ${guess}?`;
}

/** A user's text inside a message: on one line, short, and with nothing that a terminal would act on or hide. */
export function quote(text: string): string {
  return JSON.stringify(text.length > 80 ? `${text.slice(0, 79)}…` : text).replace(
    /(?! )[\p{C}\p{Z}]/gu,
    (hidden) => `\\u${hidden.codePointAt(0)?.toString(16).padStart(4, '0')}`,
  );
}
