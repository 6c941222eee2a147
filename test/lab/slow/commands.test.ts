import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, it } from 'vitest';
import { belay, startBelay } from '../../support/belay.js';

const ONE_NODE = 'nodes: [{ name: cp, role: controlplane }]';
const root = mkdtempSync(join(tmpdir(), 'belay-lab-commands-'));
afterAll(() => rmSync(root, { recursive: true, force: true }));

/** The lab's programs all have its state directory in their arguments. */
function programsOf(dir: string): string[] {
  return readdirSync('/proc').filter((pid) => {
    try {
      return readFileSync(`/proc/${pid}/cmdline`, 'utf8').includes(join(dir, 'lab-state'));
    } catch {
      return false;
    }
  });
}

async function up(dir: string) {
  const lab = await startBelay(['lab', 'up', '-', `--dir=${dir}`], { input: ONE_NODE });
  await lab.printed(/^ready$/m);
  return lab;
}

it('runs a lab in a deep directory, changes its nodes, and still reports after SIGTERM', {
  timeout: 180_000,
}, async () => {
  const dir = join(root, 'deep'.repeat(40));
  const lab = (...args: string[]) => belay(['lab', ...args, `--dir=${dir}`]);
  await using running = await up(dir);
  expect(await lab('up')).toMatchObject({ code: 2, stderr: expect.stringContaining('already running') });

  for (const change of ['add a', 'add b', 'stop a', 'start a', 'remove b']) {
    expect(await lab('node', ...change.split(' '))).toMatchObject({ code: 0, output: '' });
  }
  expect(await lab('node', 'stop', 'b')).toMatchObject({ code: 2, stderr: 'error: the lab has no node b\n' });
  expect(programsOf(dir)).toHaveLength(4);

  expect(await running.stop('SIGTERM')).toMatchObject({ code: 0, stdout: 'ready\n' });
  expect(programsOf(dir)).toEqual([]);
  expect((await lab('report')).json().nodes).toMatchObject([{ name: 'cp' }, { name: 'a', role: 'worker', boots: 1 }]);
  expect(await lab('node', 'add', 'c')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('no lab is running'),
  });
});

it('leaves no program behind when it is killed', { timeout: 180_000 }, async () => {
  const dir = join(root, 'killed');
  await (await up(dir)).stop('SIGKILL');
  await expect.poll(() => programsOf(dir)).toEqual([]);
});

it('leaves alone a talosconfig that no lab wrote', async () => {
  const dir = join(root, 'real');
  mkdirSync(dir);
  writeFileSync(join(dir, 'talosconfig'), 'precious');
  expect(await belay(['lab', 'up', `--dir=${dir}`])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('left alone'),
  });
  expect(readFileSync(join(dir, 'talosconfig'), 'utf8')).toBe('precious');
});

it.each([
  [['up', '-'], 'talos: latest', 'standard input: talos: expected a full version'],
  [['up', '-'], 'nodes: [{ name: cp, role: controlplane, configPatch: { machin: {} } }]', 'config of cp is not valid'],
  [['up', 'absent.yaml'], '', 'cannot read the scenario'],
  [['report'], '', 'no lab has run in'],
])('refuses %j with %j', async (args, input, cause) => {
  const result = await belay(['lab', ...args, `--dir=${join(root, 'refused')}`], { input });
  expect(result).toMatchObject({ code: 2, stdout: '', stderr: expect.stringContaining(cause) });
});
