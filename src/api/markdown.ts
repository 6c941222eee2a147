/** Text from a user or a cluster, as one line of Markdown that shows it and does nothing else. */
export function markdownText(value: string): string {
  // Mentions, issue numbers and URLs act even when escaped, so those words become code.
  return oneLine(value)
    .split(' ')
    .map((word) => (/[@#]|:\/\/|www\./i.test(word) ? markdownCode(word) : word.replace(/[\\`*_[\]<>|~&$]/g, '\\$&')))
    .join(' ');
}

export function markdownCode(value: string): string {
  const line = oneLine(value);
  const longest = Math.max(0, ...(line.match(/`+/g) ?? []).map((run) => run.length));
  const [fence, pad] = ['`'.repeat(longest + 1), longest > 0 ? ' ' : ''];
  return fence + pad + line + pad + fence;
}

/** Drops a terminal's escape sequences whole, and any other control character. */
function oneLine(text: string): string {
  return text.replace(/\s*[\n\t]\s*/g, ' ').replace(/\p{Cc}\[[\d;?]*[A-Za-z]|[\p{Cc}\p{Bidi_Control}]/gu, '');
}
