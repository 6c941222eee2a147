import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { Ajv } from 'ajv';
import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { healthJudge } from '../../../src/domain/health.js';
import { parseRequest, targetOf } from '../../../src/domain/request/request.js';
import { readRequestFiles } from '../../../src/input/request-files.js';

const REQUESTS = ['examples/homelab-ceph.yaml', 'examples/single-node.yaml', 'examples/production.yaml'];
const TUPPR = ['examples/tuppr/talos-upgrade.yaml', 'examples/tuppr/kubernetes-upgrade.yaml'];
const TALHELPER = ['examples/talhelper/talconfig.yaml', 'examples/talhelper/talenv.yaml'];
const schemaText = readFileSync('schema/request.schema.json', 'utf8');

async function requestIn(paths) {
  const { given, warnings } = await readRequestFiles(paths, { cluster: 'any' });
  const parsed = parseRequest(given);
  if (!parsed.ok) throw new Error(JSON.stringify(parsed.problems));
  return { ...parsed, warnings };
}

describe('the examples', () => {
  it.each([
    ...REQUESTS.map((path) => [[path]]),
    [TUPPR],
    [TALHELPER],
    [['examples/ksail.yaml']],
    [['examples/topf.yaml']],
  ])('%s is a whole request, with a Renovate comment on each version', async (paths) => {
    const { request, warnings } = await requestIn(paths);
    const text = paths.map((path) => readFileSync(path, 'utf8')).join('');
    const tracked = [...text.matchAll(/# renovate: datasource=\S+ depName=\S+\n.*: (\S+)/g)].map((match) => match[1]);

    expect(warnings).toEqual([]);
    expect(new Set(tracked)).toEqual(new Set(Object.values(targetOf(request))));
    expect(tracked).toHaveLength(2);
  });

  it("let Ceph pass with the hook's own noout flag, and with no other warning", async () => {
    const [gate] = (await requestIn(['examples/homelab-ceph.yaml'])).request.healthChecks;
    const verdictOn = (ceph) => healthJudge(gate.expr)({ status: { ceph } }).kind;

    expect(verdictOn({ health: 'HEALTH_OK' })).toBe('true');
    expect(verdictOn({ health: 'HEALTH_WARN', details: { OSDMAP_FLAGS: {} } })).toBe('true');
    expect(verdictOn({ health: 'HEALTH_WARN', details: { OSDMAP_FLAGS: {}, PG_DEGRADED: {} } })).toBe('false');
  });

  it('include the one in the reference', () => {
    const [, example = ''] = /```yaml\n(.*?)```/s.exec(readFileSync('docs/request.md', 'utf8')) ?? [];
    expect(parseRequest(parse(example))).toMatchObject({ ok: true });
  });
});

describe('the JSON Schema', () => {
  const isValid = new Ajv().compile(JSON.parse(schemaText));

  it('is what `npm run schema` writes', () => {
    const written = execFileSync(process.execPath, ['--import=tsx', 'scripts/request-json-schema.ts']);
    expect(schemaText).toBe(written.toString());
  });

  it.each(REQUESTS)('accepts %s', (path) => {
    isValid(parse(readFileSync(path, 'utf8'), { merge: true }));
    expect(isValid.errors).toBeNull();
  });

  it('takes shorthands, and refuses slips', () => {
    expect(isValid({ talos: '1.13.9' })).toBe(true);
    expect(isValid({ talos: 'latest' })).toBe(false);
    expect(isValid({ nodes: { timout: '5m' } })).toBe(false);
  });
});
