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

function shellWord(text: string): string {
  return /^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`;
}
