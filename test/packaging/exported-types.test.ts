import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, it } from 'vitest';
import manifest from '../../package.json' with { type: 'json' };
import { built, ROOT } from '../support/build.js';
import { scratchDirectory } from '../support/scratch.js';
import { unexportedTypes } from './named-types.js';

const ENTRY_POINTS = Object.entries(manifest.exports).flatMap(([path, target]) =>
  typeof target === 'string' ? [] : [[join(manifest.name, path), join(ROOT, target.types)]],
);

let dist: string;
beforeAll(async () => {
  dist = await built('.');
});

it.each(ENTRY_POINTS)('%s exports every type that its exports name', (_name, declarations) => {
  const missing = unexportedTypes(declarations, dist);
  expect(missing.length, `\n${missing.join('\n')}\n`).toBe(0);
});

it('finds a type that is missing, however it is named', () => {
  const root = scratchDirectory();
  const write = (file: string, text: string) => writeFileSync(join(root, file), text);
  write('parts.d.ts', 'export interface Base { deep: Deep } export type Deep = 1; export type Inferred = 2;');
  write('schema.d.ts', 'export type InValue = 3; export declare const schema: InValue;');
  write(
    'index.d.ts',
    `import type { Base } from './parts.js';
     import type { schema } from './schema.js';
     export interface Whole<T> extends Base { a: T; b: import('./parts.js').Inferred; c: Promise<typeof schema> }`,
  );
  expect(unexportedTypes(join(root, 'index.d.ts'), root)).toEqual([
    'Export Base of src/parts.ts: Whole names it.',
    'Export Inferred of src/parts.ts: Whole names it.',
    'Export Deep of src/parts.ts: Base names it.',
    'Export InValue of src/schema.ts: schema names it.',
  ]);
});
