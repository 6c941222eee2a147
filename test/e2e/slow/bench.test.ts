import { execFile } from 'node:child_process';
import { mkdtemp, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, it, onTestFinished } from 'vitest';
import { ROOT } from '../../support/build.js';

it('races Belay and talosctl on twin labs, and draws both timelines', { timeout: 240_000 }, async () => {
  const results = await mkdtemp(join(tmpdir(), 'belay-bench-'));
  onTestFinished(() => rm(results, { recursive: true }));
  const { VITEST: _, ...env } = process.env;

  const args = ['--import=tsx', 'bench/main.ts', '--case=tiny', `--results=${results}`];
  const { stdout } = await promisify(execFile)(process.execPath, args, { cwd: ROOT, env });

  expect(stdout).toContain('| Floor | Belay | talosctl |');
  expect(stdout).toMatch(/\| \*\*Total\*\* \| {2}(\| \*\*\d+\.\d\*\* ){3}\|/);
  const chart = await readFile(join(results, 'timelines.svg'), 'utf8');
  expect(chart).toMatch(/>Belay<.*>talosctl<.*>floor \d+ s</s);
  expect(stdout + chart).not.toContain('NaN');
});
