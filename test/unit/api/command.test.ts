import { execFileSync } from 'node:child_process';
import { describe, expect, it } from 'vitest';
import { command, commandLine, labelledLines, signalCommand } from '../../../src/api/command.js';
import { show } from '../../../src/api/finding.js';

const inShell = (line: string) => execFileSync('sh', ['-c', line], { encoding: 'utf8' });

describe('a command line', () => {
  it.each(['a;echo$IFS"b"', "it's", '$(echo a)', '`echo a`', '|', '*', '~', '#', 'a b', 'a\nb', '\\', ''])(
    'gives a shell %j as one word',
    (word) => {
      expect(inShell(commandLine(command('Print', 'printf', '[%s]', word, 'end')))).toBe(`[${word}][end]`);
    },
  );

  it.each(['a\u0003b', '-\u001b[2K%s\\', '\u202eé!', 'a\tb\n\n', '\n', 'a\u2028b'])(
    'shows %j with no character that a terminal would obey, and still means it',
    (word) => {
      const line = commandLine(command('Print', 'printf', '[%s]', word));
      expect(line).toMatch(/^[ -~]+(\n+')?$/);
      expect(inShell(line)).toBe(`[${word}]`);
    },
  );

  it('quotes a leading equals sign, which zsh expands', () => {
    expect(commandLine(command('Print', 'echo', '=ls', 'a=b'))).toBe("echo '=ls' a=b");
  });

  it('pipes into a second program', () => {
    const narrowed = { ...command('Print', 'printf', '%s\n', 'a b', 'c'), pipeTo: ['grep', 'a b'] };
    expect(inShell(commandLine(narrowed))).toBe('a b\n');
  });
});

describe('the commands of a finding', () => {
  const commands = [command('See why', 'talosctl', 'dmesg'), signalCommand('Try again', 'id', 'retry', { node: 'w' })];

  it('are lined up after their labels', () => {
    expect(labelledLines(commands)).toEqual([
      'See why:   talosctl dmesg',
      `Try again: temporal workflow signal -w id --name retry --input '{"node":"w"}'`,
    ]);
  });

  it('give it a remedy, which is the first of them', () => {
    const finding = { reason: 'RolledBack', message: 'w came back on v1.12.6.' } as const;
    expect(show({ ...finding, commands })).toEqual({ ...finding, commands, remedy: 'talosctl dmesg' });
    expect(show(finding)).toStrictEqual(finding);
  });
});
