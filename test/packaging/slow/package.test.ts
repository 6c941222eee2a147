import { mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { run } from '../../../src/programs/path.js';
import { built, ROOT } from '../../support/build.js';
import { startTemporal } from '../../support/temporal.js';

const project = mkdtempSync(join(tmpdir(), 'belay-package-'));
const installed = join(project, 'node_modules/talos-belay');
const manifest = () => JSON.parse(readFileSync(join(installed, 'package.json'), 'utf8'));

// In place of `npm install`, which needs a registry: only the dependencies that the tarball declares are linked in.
beforeAll(async () => {
  await built('cli/main.js');
  const { stdout } = await run('npm', ['pack', '--offline', '--silent', '--pack-destination', project], { cwd: ROOT });
  mkdirSync(installed, { recursive: true });
  await run('tar', ['-xzf', join(project, stdout.trim()), '--strip-components=1', '-C', installed]);
  for (const name of [...Object.keys(manifest().dependencies), '@types/node']) {
    const link = join(project, 'node_modules', name);
    mkdirSync(dirname(link), { recursive: true });
    symlinkSync(join(ROOT, 'node_modules', name), link);
  }
});
afterAll(() => rmSync(project, { recursive: true, force: true }));

const OWN_WORKFLOWS = `export * from 'talos-belay/workflows';`;

const OWN_WORKER = `
import { fileURLToPath } from 'node:url';
import { NativeConnection, Worker } from '@temporalio/worker';
import { BelayClient, type RequestInput } from 'talos-belay';
import { createActivities } from 'talos-belay/activities';
import * as workflows from 'talos-belay/workflows';

// @ts-expect-error A request is typed.
export const misspelt: RequestInput = { tallos: 'v1.13.9' };

const connection = await NativeConnection.connect({ address: process.env.TEMPORAL_ADDRESS });
const worker = await Worker.create({
  connection,
  taskQueue: 'mine',
  workflowsPath: fileURLToPath(new URL('workflows.mjs', import.meta.url)),
  activities: createActivities({ talosconfig: 'absent' }),
});
const client = await BelayClient.connect({ taskQueue: 'mine' });
const { upgrade } = await client.request('prod', { talos: 'v1.13.9' });
const { progress } = await worker.runUntil(async () => {
  for (;;) {
    const status = await upgrade.status();
    if (status.progress.state === 'blocked' || status.progress.state === 'finished') return status;
  }
});
console.log(JSON.stringify({ workflows: Object.keys(workflows), progress }));
await Promise.all([client.close(), connection.close()]);
`;

it("type-checks and runs in a worker of the user's own, which bundles the workflows itself", async () => {
  writeFileSync(join(project, 'workflows.mts'), OWN_WORKFLOWS);
  writeFileSync(join(project, 'worker.mts'), OWN_WORKER);
  const flags = ['--strict', '--skipLibCheck', '--module', 'nodenext', '--target', 'es2023', '--types', 'node'];
  const tsc = run(join(ROOT, 'node_modules/.bin/tsc'), [...flags, 'worker.mts', 'workflows.mts'], { cwd: project });
  expect(await tsc.catch((failure) => failure)).toMatchObject({ stdout: '', stderr: '' });

  await using temporal = await startTemporal();
  const env = { HOME: project, TEMPORAL_ADDRESS: temporal.address };
  const { stdout } = await run(process.execPath, ['worker.mjs'], { cwd: project, env, timeout: 100_000 });
  const { workflows, progress } = JSON.parse(stdout);
  expect(workflows).toContain('cluster-upgrade');
  expect(JSON.stringify(progress)).toContain('Cannot read the talosconfig');
}, 120_000);

it('holds a command that runs, and can load the demo, the worker and its bundle', async () => {
  const { bin, version } = manifest();
  expect((await run(join(installed, bin.belay), ['--version'])).stdout).toContain(version);
  const lazy = ['cli/commands/demo-action.js', 'cli/commands/upgrade-action.js', 'worker/serve.js'];
  const imports = lazy.map((file) => `import './dist/${file}';`).join('');
  await run(process.execPath, ['--input-type=module', '--eval', imports], { cwd: installed });
  expect(readFileSync(join(installed, 'dist/workflow-bundle.js'), 'utf8')).toContain('cluster-upgrade');
});
