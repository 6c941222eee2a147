import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { parse, stringify } from 'yaml';
import { freePort } from '../../../src/worker/ports.js';
import { belay, startBelay, startWorker } from '../../support/belay.js';
import { eventually, nodes, startTestLab, type TestLab } from '../../support/lab.js';
import { startTemporal, type TestTemporal } from '../../support/temporal.js';

const NAMES = ['staging', 'eu', 'us'];
const WAVES = [{ clusters: ['staging'] }, { clusters: ['eu', 'us'], concurrency: 2 }];
const fleetFile = (talos: string, waves = WAVES) => stringify({ name: 'all', request: { talos }, waves });

describe('a fleet of three labs in two waves', { timeout: 400_000 }, () => {
  let [labs, dir]: [TestLab[], string] = [[], ''];
  let temporal: TestTemporal;
  let worker: Awaited<ReturnType<typeof startWorker>>;
  let env: Record<string, string>;
  const tally = () =>
    labs.map((lab) => lab.report().nodes.map(({ talos, installs, boots }) => [talos, installs, boots])[0]);
  const violations = () => labs.flatMap((lab) => lab.report().violations);

  beforeAll(async () => {
    const faulty = [{ name: 'cp-1', role: 'controlplane', fault: 'rollback' }];
    labs = await Promise.all([faulty, nodes(1), nodes(1)].map((nodes) => startTestLab({ talos: 'v1.12.6', nodes })));
    [temporal, dir] = await Promise.all([startTemporal(), mkdtemp(join(tmpdir(), 'belay-fleet-'))]);
    const configs = await Promise.all(labs.map(async (lab) => parse(await readFile(lab.talosconfig, 'utf8'))));
    const contexts = Object.fromEntries(configs.map(({ contexts }, index) => [NAMES[index], contexts.lab]));
    env = { TALOSCONFIG: join(dir, 'talosconfig'), TEMPORAL_ADDRESS: temporal.address };
    await writeFile(env.TALOSCONFIG, stringify({ context: 'staging', contexts }));
    worker = await startWorker({ env });
  }, 400_000);

  afterAll(async () => {
    await Promise.all([worker?.stop('SIGKILL'), temporal?.stop(), ...labs.map((lab) => lab.close())]);
    await rm(dir, { recursive: true, force: true });
  });

  it('is planned with no Temporal, and one unknown cluster does not hide the others', async () => {
    const input = fleetFile('v1.13.9', [...WAVES, { clusters: ['asia'] }]);
    const plan = await belay(['fleet', 'plan', '-f-', '-o', 'markdown'], {
      env: { TALOSCONFIG: env.TALOSCONFIG },
      input,
    });

    expect(plan.code).toBe(2);
    expect(plan.stdout).toContain('**Refused: problems in 1 of 4 clusters. Nothing was changed.**');
    expect(plan.stdout).toMatch(/### Wave 2, 2 at a time.*\| eu \| Talos v1.13.9 \| 1 stage, 1 reboot/s);
  });

  it('leaves the second wave untouched after a rollback in the canary', async () => {
    const args = ['fleet', 'upgrade', '-f-', '--exit-on-blocked', '-o', 'json'];
    const { code, json } = await belay(args, { env, input: fleetFile('v1.13.9') });

    expect(code).toBe(3);
    expect(json().waitingOn).toMatchObject([{ cluster: 'staging', reason: 'RolledBack', blocked: true }]);
    expect(tally()).toEqual([
      ['v1.12.6', 1, 1],
      ['v1.12.6', 0, 0],
      ['v1.12.6', 0, 0],
    ]);
    const runs = (await belay(['status', '--all', '-o', 'json'], { env })).json();
    expect(runs.map(({ cluster }) => cluster)).toEqual(['staging']);
  });

  it('goes on after the retry, and a worker that is killed in the second wave changes nothing', async () => {
    const stopIntercepting = labs[1].intercept({ method: 'Upgrade', before: () => worker.stop('SIGKILL') });
    const following = await startBelay(['fleet', 'upgrade', '-f-'], { env, input: fleetFile('v1.13.9') });
    await following.printed(/Fleet all: blocked/);
    await belay(['retry', 'staging'], { env });
    await worker.exited;
    stopIntercepting();
    expect((await belay(['status', '--all'], { env })).stdout).toMatch(/^eu +running .*^staging +upgraded /ms);
    worker = await startWorker({ env });

    expect(await following.exited).toMatchObject({ code: 0, stdout: expect.stringContaining('Fleet all: upgraded') });
    expect(tally()).toEqual([
      ['v1.13.9', 2, 2],
      ['v1.13.9', 1, 1],
      ['v1.13.9', 1, 1],
    ]);
    const count = (status: string) => temporal.client.workflow.count(`ExecutionStatus ${status}`);
    await eventually('every run to be listed', async () => (await count("= 'Completed'")).count >= 4);
    expect((await count("!= 'ContinuedAsNew'")).count).toBe(4);
    expect(violations()).toEqual([]);
  });

  it('upgrades in order from one command, on a Temporal of its own', async () => {
    const before = labs.map((lab) => lab.report().timeline.length);
    const own = { TALOSCONFIG: env.TALOSCONFIG, BELAY_STATE_DIR: dir, BELAY_EMBEDDED_PORT: String(await freePort()) };
    const { code, json } = await belay(['fleet', 'upgrade', '-f-', '-o', 'json'], {
      env: own,
      input: fleetFile('v1.13.10'),
    });

    expect([code, json().outcome]).toEqual([0, 'upgraded']);
    expect(tally().map(([talos]) => talos)).toEqual(['v1.13.10', 'v1.13.10', 'v1.13.10']);
    const [canary, ...rest] = labs.map((lab, index) =>
      lab
        .report()
        .timeline.slice(before[index])
        .map(({ at }) => +new Date(at)),
    );
    expect(Math.max(...canary)).toBeLessThan(Math.min(...rest.flat()));
    expect(violations()).toEqual([]);
  });
});
