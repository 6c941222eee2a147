import { readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { readFleetFile } from '../../../src/input/fleet-file.js';
import { scratchFile } from '../../support/scratch.js';

const FLEET = { name: 'all', request: { talos: 'v1.13.9' }, waves: [{ clusters: ['staging'] }, { clusters: ['eu'] }] };
const read = (fleet: unknown) => readFleetFile(scratchFile(JSON.stringify(fleet), 'fleet.yaml'));

describe('a fleet file', () => {
  it('gives each cluster its own request, and each wave its defaults', async () => {
    const { fleet } = await readFleetFile('examples/fleet.yaml');
    const request = { talos: { version: 'v1.13.9' }, kubernetes: { version: 'v1.34.3' } };

    expect(fleet.waves).toEqual([
      { concurrency: 1, approval: false, soak: 3_600_000 },
      { concurrency: 2, approval: true, soak: 0 },
    ]);
    expect(fleet.clusters.map(({ name, wave, request }) => [name, wave, request])).toEqual([
      ['staging', 1, request],
      ['eu', 2, { ...request, nodes: { maxUnavailable: '10%' } }],
      ['us', 2, request],
    ]);
  });

  it('is what the manual shows', async () => {
    const [, example = ''] = /```yaml\n(.*?)```/s.exec(readFileSync('docs/fleets.md', 'utf8')) ?? [];
    expect((await readFleetFile(scratchFile(example))).fleet).toEqual(
      (await readFleetFile('examples/fleet.yaml')).fleet,
    );
  });

  it('lets an override change a version or take one away', async () => {
    const request = { talos: 'v1.13.9', kubernetes: 'v1.34.3' };
    const { fleet } = await read({ ...FLEET, request, overrides: { eu: { talos: '1.13.8', kubernetes: null } } });
    expect(fleet.clusters.map(({ target }) => target)).toEqual([request, { talos: 'v1.13.8' }]);
  });

  it('is refused with every problem and its line', async () => {
    const text = 'name: all\nrequest: {talos: latest}\nwaves:\n  - {clusters: [eu], soak: 60, aproval: true}\n';
    const path = scratchFile(text);
    const { message } = await readFleetFile(path).catch((error) => error);

    expect(message.replaceAll(path, '').split('\n')).toEqual([
      expect.stringMatching(/^:4: waves\[0]\.soak: Expected a duration/),
      ':4: waves[0].aproval: Unknown key. Did you mean approval?',
      expect.stringMatching(/^:2: request\.talos\.version: "latest" is a moving target/),
    ]);
  });

  it.each([
    [{ name: undefined }, 'name: This key is required.'],
    [{ name: 'a b' }, 'name: Expected a name'],
    [{ waves: [] }, 'waves: This must not be empty.'],
    [{ waves: [{ clusters: ['eu'], concurrency: 0 }] }, 'concurrency: The least is 1.'],
    [{ waves: [{ clusters: ['eu'] }, { clusters: ['eu'] }] }, 'waves[1].clusters[0]: "eu" is listed twice.'],
    [{ overrides: { stagin: {} } }, 'overrides.stagin: No wave has this cluster. Did you mean staging?'],
    [{ overrides: { eu: { drain: { timout: '1m' } } } }, 'overrides.eu.drain.timout: Unknown key.'],
    [{ overrides: { eu: { talos: null } } }, 'For eu: There is nothing to upgrade to.'],
    [{ request: { talos: 'v1.13.9', dryRun: true } }, 'request.dryRun: A fleet has no dry run.'],
    [{ request: { talos: 'v1.13.9', cluster: 'eu' } }, 'request.cluster: A fleet names its clusters under waves.'],
  ])('is refused for %j', async (change, message) => {
    await expect(read({ ...FLEET, ...change })).rejects.toThrow(message);
  });

  it('holds one fleet', async () => {
    await expect(readFleetFile(scratchFile('name: a\n---\nname: b'))).rejects.toThrow('but found 2 documents');
    await expect(read(['eu'])).rejects.toThrow('A fleet is a mapping');
  });
});
