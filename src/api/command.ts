/** Something for an operator to run. It stays a list of words until it is shown, so no name can act as shell syntax. */
export interface Command {
  /** What running it does, such as "See why". */
  label: string;
  words: string[];
  /** A second program, such as `grep`, that narrows the output. */
  pipeTo?: string[];
}

export function command(label: string, ...words: string[]): Command {
  return { label, words };
}

/** A name and the flags after it, to end a command. A name that begins with a dash would otherwise be read as a flag. */
export function operand(name: string, ...flags: string[]): string[] {
  return name.startsWith('-') ? [...flags, '--', name] : [name, ...flags];
}

export function signalCommand(label: string, workflowId: string, signal: string, input?: object): Command {
  const argument = input ? ['--input', JSON.stringify(input)] : [];
  return command(label, 'temporal', 'workflow', 'signal', '-w', workflowId, '--name', signal, ...argument);
}

/** The line to paste into a POSIX shell. */
export function commandLine({ words, pipeTo }: Command): string {
  const programs = pipeTo ? [words, pipeTo] : [words];
  return programs.map((program) => program.map(shellWord).join(' ')).join(' | ');
}

/** Plain text: a line for each command, with the commands lined up after their labels. */
export function labelledLines(commands: Command[] = []): string[] {
  const width = Math.max(...commands.map(({ label }) => label.length));
  return commands.map((each) => `${`${each.label}:`.padEnd(width + 1)} ${commandLine(each)}`);
}

/** A terminal obeys these even between quotes, and a display that drops them would show a command for another name. */
const UNPRINTABLE = /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/u;

function shellWord(text: string): string {
  // zsh expands a word that begins with an equals sign.
  if (/^(?!=)[\w@%+=:,./-]+$/.test(text)) return text;
  if (!UNPRINTABLE.test(text)) return `'${text.replaceAll("'", `'\\''`)}'`;
  // A substitution drops the line breaks at its end, so those follow it as they are.
  const body = text.replace(/\n+$/, '');
  const breaks = text.slice(body.length);
  return `"$(printf '${inOctal(body)}')"${breaks && `'${breaks}'`}`;
}

function inOctal(text: string): string {
  const escaped = (byte: number) => `\\${byte.toString(8).padStart(3, '0')}`;
  return text.replace(/[^\w.]/gu, (character) => Array.from(new TextEncoder().encode(character), escaped).join(''));
}
