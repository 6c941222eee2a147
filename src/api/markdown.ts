import { type Command, commandLine } from './command.js';
import { type Finding } from './finding.js';

const MOST_FINDINGS = 20;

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

export function markdownCommand(command: Command): string {
  return `${markdownText(command.label)}: ${markdownCode(commandLine(command))}`;
}

/** The text of a list item, with the finding's commands in a list of their own under it. */
export function markdownFinding({ node, message, commands = [] }: Finding): string {
  const subject = node && !message.includes(node) ? `${markdownCode(node)}: ` : '';
  return [subject + markdownText(message), ...commands.map(markdownCommand)].join('\n  - ');
}

/** The items of a list, which is cut short if it is long. */
export function markdownFindings(findings: Finding[]): string[] {
  const items = findings.slice(0, MOST_FINDINGS).map((finding) => `- ${markdownFinding(finding)}`);
  return items.length < findings.length ? [...items, `- and ${findings.length - items.length} more`] : items;
}

/** Drops a terminal's escape sequences whole, and any other control character. */
function oneLine(text: string): string {
  return text.replace(/\s*[\n\t]\s*/g, ' ').replace(/\p{Cc}\[[\d;?]*[A-Za-z]|[\p{Cc}\p{Bidi_Control}]/gu, '');
}
