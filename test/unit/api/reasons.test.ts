import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { isReason, REASONS } from '../../../src/api/reasons.js';
import { ROOT } from '../../support/build.js';

const read = (...path: string[]) => readFileSync(join(ROOT, ...path), 'utf8');

it('has a page that is up to date', () => {
  const page = execFileSync(process.execPath, ['--import=tsx', 'scripts/reasons-page.ts'], { cwd: ROOT });
  expect(read('docs/reasons.md'), 'Run `npm run reasons`').toBe(page.toString());
});

it('declares no reason that nothing gives', () => {
  // The lab imitates Kubernetes, which has reasons of its own.
  const sources = readdirSync(join(ROOT, 'src'), { recursive: true, encoding: 'utf8' })
    .filter((file) => file.endsWith('.ts') && !/^(lab|gen)\//.test(file))
    .map((file) => read('src', file));
  const unused = Object.keys(REASONS).filter((reason) => !sources.some((source) => source.includes(`'${reason}'`)));
  expect(unused).toEqual([]);
});

it('takes only declared reasons from outside', () => {
  expect(['LockLost', 'TypeError', 'toString', undefined].filter(isReason)).toEqual(['LockLost']);
});
