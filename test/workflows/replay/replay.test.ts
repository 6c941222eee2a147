import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { DefaultLogger, Runtime, Worker } from '@temporalio/worker';
import { expect, it } from 'vitest';
import { ROOT } from '../../support/build.js';
import { workflowBundle } from '../../support/temporal.js';

Runtime.install({ logger: new DefaultLogger('ERROR') });

const DIRECTORY = join(ROOT, 'test/workflows/replay/histories');
const files = readdirSync(DIRECTORY, { recursive: true, encoding: 'utf8' }).filter((file) => file.endsWith('.json.gz'));
const read = (file: string) => gunzipSync(readFileSync(join(DIRECTORY, file))).toString();

/** Why each history does not replay, or undefined if it does. */
async function replay(texts: string[]) {
  const histories = texts.map((text) => {
    const history = JSON.parse(text);
    return { history, workflowId: history.events[0].workflowExecutionStartedEventAttributes.workflowId };
  });
  const errors = [];
  for await (const { error } of Worker.runReplayHistories({ workflowBundle: await workflowBundle() }, histories)) {
    errors.push(error?.message);
  }
  return errors;
}

it('replays every recorded history, and not one whose steps differ', { timeout: 180_000 }, async () => {
  const texts = files.map(read);
  const altered = texts.find((text) => text.includes('"installNode"')).replace('"installNode"', '"rebootNode"');
  const errors = await replay([...texts, altered]);

  expect(files.join()).toContain('continued-as-new-2');
  expect(errors.pop()).toMatch(/nondeterminism/i);
  expect(files.flatMap((file, index) => (errors[index] ? `${file}: ${errors[index]}` : []))).toEqual([]);
});

it('keeps the workflow bundle free of the parsers that only activities need', async () => {
  const bundle = readFileSync((await workflowBundle()).codePath, 'utf8');
  expect(bundle.match(/node_modules\/(zod|semver|yaml)\//)?.[0]).toBeUndefined();
});
