// Builds dist/: the wire types, the compiled sources and the workflow bundle. With --if-stale, only after a change.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { chmodSync, existsSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { delimiter, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));
const STAMP = 'dist/.sources';

function digestOfSources() {
  const trees = ['src', 'proto'].flatMap((top) => readdirSync(top, { recursive: true }).map((file) => join(top, file)));
  const files = [...trees, 'package.json', 'tsconfig.json', 'buf.gen.yaml', 'scripts/build.js'];
  const hash = createHash('sha256');
  for (const file of files.sort()) {
    if (!file.startsWith(join('src', 'gen')) && statSync(file).isFile()) hash.update(file).update(readFileSync(file));
  }
  return hash.digest('hex');
}

function run(command, ...args) {
  const env = { ...process.env, PATH: resolve('node_modules/.bin') + delimiter + process.env.PATH };
  try {
    // Standard output is left alone: `npm pack` prints the tarball's name there.
    execFileSync(command, args, { env, stdio: ['ignore', 2, 2] });
  } catch (error) {
    console.error(`The build failed: ${error.message}`);
    process.exit(1);
  }
}

async function bundleWorkflows() {
  const { bundleWorkflowCode, DefaultLogger } = await import('@temporalio/worker');
  const { code } = await bundleWorkflowCode({
    workflowsPath: resolve('dist/workflows/index.js'),
    payloadConverterPath: resolve('dist/workflows/payload-converter.js'),
    preloadModules: [resolve('dist/workflows/preload.js')],
    logger: new DefaultLogger('WARN'),
  });
  writeFileSync('dist/workflow-bundle.js', withoutSourceTexts(code));
}

/** Stack traces need only the map's positions. A worker would hold its copy of every source several times over. */
function withoutSourceTexts(bundle) {
  const start = bundle.lastIndexOf('base64,') + 'base64,'.length;
  const { sourcesContent: _texts, ...map } = JSON.parse(Buffer.from(bundle.slice(start), 'base64').toString());
  return bundle.slice(0, start) + Buffer.from(JSON.stringify(map)).toString('base64');
}

const digest = digestOfSources();
const isFresh = existsSync('src/gen') && existsSync(STAMP) && readFileSync(STAMP, 'utf8') === digest;
if (!isFresh || !process.argv.includes('--if-stale')) {
  console.error('Building Belay');
  rmSync('dist', { recursive: true, force: true });
  run('buf', 'generate');
  // Types are `npm run typecheck`'s business, and checking them would slow every first start.
  run('tsc', '--noCheck');
  chmodSync('dist/cli/main.js', 0o755);
  await bundleWorkflows();
  writeFileSync(STAMP, digest);
}
