import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { belay } from '../support/belay.js';
import { type FakeEnvironment, startFakeEnvironment } from '../support/fake-environment.js';
import { fleetOf, smallClusters, startFleet, stepsOf } from '../support/fake-fleet.js';

let testEnv: FakeEnvironment;
beforeAll(async () => {
  testEnv = await startFakeEnvironment();
});
afterAll(() => testEnv?.stop());

const fleet = (args: string[], input?: object) =>
  belay(['fleet', ...args], {
    env: { TEMPORAL_ADDRESS: testEnv.client.connection.options.address },
    input: JSON.stringify(input),
  });
const upgrade = (input: object, ...flags: string[]) => fleet(['upgrade', '-f', '-', ...flags], input);

describe.concurrent('belay fleet', { timeout: 180_000 }, () => {
  it('detaches, refuses another file meanwhile, approves, and joins with the same file', async () => {
    const input = fleetOf([{ clusters: smallClusters(testEnv, 1), approval: true }]);
    expect(await upgrade(input, '--detach')).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('needs approval'),
    });
    expect(await upgrade({ ...input, request: { talos: 'v1.13.8' } })).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('is already running'),
    });
    expect((await fleet(['resume', input.name])).stderr).toContain('warning: resume was ignored');
    expect((await fleet(['pause', input.name, '--reason=lunch', '-o', 'json'])).json().pauseReason).toBe('lunch');
    await fleet(['approve', input.name]);
    expect((await fleet(['status', input.name])).stdout).toMatch(
      /paused, wave 1 of 1 \(lunch\).*pending +Talos v1.13.9/s,
    );

    const { runId } = await testEnv.client.workflow.getHandle(`fleet-upgrade-${input.name}`).describe();
    const joined = await upgrade(input, '--detach', '-o', 'json');
    expect([joined.code, joined.json().state]).toEqual([0, 'paused']);
    await fleet(['resume', input.name]);
    expect((await testEnv.client.workflow.getHandle(`fleet-upgrade-${input.name}`, runId).result()).outcome).toBe(
      'upgraded',
    );
  });

  it('exits with 3 on a block, and shows the final progress after an abort', async () => {
    const [canary, rest] = smallClusters(testEnv, 2);
    canary.node('cp-1').fault = 'rollback';
    const input = fleetOf([[canary], [rest]]);
    expect((await upgrade(input, '--exit-on-blocked')).code).toBe(3);
    await fleet(['abort', input.name]);

    const watched = await fleet(['status', input.name, '--watch', '-o', 'json']);
    expect([watched.code, watched.json().outcome, ...stepsOf(watched.json())]).toEqual([
      0,
      'aborted',
      'aborted',
      'pending',
    ]);
  });

  it('exits with 2 for a refused fleet, and for one that does not exist', async () => {
    const refused = await upgrade(fleetOf([[{ name: 'nowhere' }]]), '-o', 'json');
    expect([refused.code, refused.json().outcome]).toEqual([2, 'failed']);
    expect(refused.stderr).toContain('error: nowhere: The talosconfig has no context nowhere.');
    expect(await fleet(['status', 'none'])).toMatchObject({
      code: 2,
      stderr: 'error: Temporal knows no fleet none.\n',
    });
  });

  it.each([
    ['cancel', /: aborted.*pending/s],
    ['terminate', /: failed.*go on by themselves/s],
  ])('shows a fleet that Temporal was told to %s', async (verb, shown) => {
    const input = fleetOf([{ clusters: smallClusters(testEnv, 1), approval: true }]);
    const run = await startFleet(testEnv, input);
    await run.waitsOn('Approval');
    await run.handle[verb]();
    await run.end();
    expect((await fleet(['status', input.name])).stdout).toMatch(shown);
  });
});
