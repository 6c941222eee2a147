import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { DefaultLogger, Runtime, Worker } from '@temporalio/worker';
import { beforeAll, describe, expect, it, vi } from 'vitest';
import { createActivities } from '../../../src/activities/index.js';
import { SIGNALS, WORKFLOW_TYPE } from '../../../src/api/cluster-upgrade.js';
import { FLEET_SIGNALS, FLEET_WORKFLOW_TYPE } from '../../../src/api/fleet-upgrade.js';
import { WAITS } from '../../../src/workflows/cluster/waits/table.js';
import { workflowBundle } from '../../support/temporal.js';
import { unreachedWaits } from './coverage.js';

Runtime.install({ logger: new DefaultLogger('ERROR') });
vi.setConfig({ testTimeout: 300_000, hookTimeout: 300_000 });

const DIRECTORY = join(import.meta.dirname, 'histories');
const RECORDED = readdirSync(DIRECTORY, { recursive: true, encoding: 'utf8' })
  .filter((file) => file.endsWith('.json.gz'))
  .flatMap((file) =>
    JSON.parse(gunzipSync(readFileSync(join(DIRECTORY, file))).toString()).map((history) => {
      const { workflowId, workflowType } = history.events[0].workflowExecutionStartedEventAttributes;
      return { file, history, workflowId, type: workflowType.name };
    }),
  );

let code: string;
beforeAll(async () => {
  code = readFileSync((await workflowBundle()).codePath, 'utf8');
});

/** Why each history that does not replay does not. `debugMode` keeps the workflows in this thread. */
async function replay(bundle: string, recorded = RECORDED): Promise<string[]> {
  const errors = [];
  const options = { workflowBundle: { code: bundle }, debugMode: true };
  const results = Worker.runReplayHistories(options, structuredClone(recorded));
  for await (const { workflowId, error } of results) {
    if (error) errors.push(`${recorded.find((one) => one.workflowId === workflowId).file}: ${error.message}`);
  }
  return errors;
}

describe('the workflows', () => {
  let errors: string[];
  let unreached: string[];
  beforeAll(async () => {
    unreached = await unreachedWaits(code, async () => (errors = await replay(code)));
  });

  it('replay every recorded history', () => {
    expect(errors, 'Put the change behind patched(): see CONTRIBUTING.md').toEqual([]);
  });

  it('wait nowhere that no history reaches, where a new timer would go unnoticed', () => {
    expect(unreached, 'Add a scenario, and run `npm run record-histories`').toEqual([]);
  });

  it('no longer replay once a timer is added to a wait', async () => {
    const [rest, condition] = code.match(/await \(ms === undefined \? (\(0, ?\w+\.condition\))/);
    const soaks = RECORDED.filter(({ file }) => file.endsWith('/soak.json.gz'));
    const altered = await replay(code.replace(rest, `await ${condition}(() => false, 1), ${rest}`), soaks);
    expect(altered).toEqual(soaks.map(() => expect.stringMatching(/nondeterminism/i)));
    expect(soaks).not.toEqual([]);
  });

  it('leave the parsers and the time zones to activities', () => {
    expect(code.match(/node_modules\/(zod|semver|yaml|croner)\//)?.[0]).toBeUndefined();
  });
});

describe('the histories', () => {
  const eventsOf = (type?: string) =>
    RECORDED.filter((one) => !type || one.type === type).flatMap(({ history }) => history.events);
  const textOf = (payload) => Buffer.from(payload?.data ?? '', 'base64').toString();

  it('call every activity', () => {
    const called = eventsOf().map(
      ({ activityTaskScheduledEventAttributes: scheduled, markerRecordedEventAttributes: local }) =>
        scheduled?.activityType.name ?? (local && JSON.parse(textOf(local.details.data.payloads[0])).activity_type),
    );
    expect(Object.keys(createActivities({ talosconfig: '' })).filter((name) => !called.includes(name))).toEqual([]);
  });

  it.each([
    [WORKFLOW_TYPE, SIGNALS],
    [FLEET_WORKFLOW_TYPE, FLEET_SIGNALS],
  ])('send %s every signal', (type, signals) => {
    const sent = eventsOf(type).map((event) => event.workflowExecutionSignaledEventAttributes?.signalName);
    expect(signals.filter((name) => !sent.includes(name))).toEqual([]);
  });

  it.each([WORKFLOW_TYPE, FLEET_WORKFLOW_TYPE])('end %s in every way', (type) => {
    const endings = RECORDED.filter((one) => one.type === type).map(({ history }) => history.events.at(-1).eventType);
    expect(new Set(endings.map((ending) => ending.replace(/.*EXECUTION_/, '')))).toEqual(
      new Set(['COMPLETED', 'FAILED', 'CANCELED', 'CONTINUED_AS_NEW']),
    );
  });

  it('enter every wait', () => {
    const labels = eventsOf(WORKFLOW_TYPE).map((event) => textOf(event.userMetadata?.summary));
    const isEntered = (verb: string) => labels.some((label) => label === `"${verb}"` || label.startsWith(`"${verb} `));
    expect(Object.values(WAITS).filter(({ verb }) => !isEntered(verb))).toEqual([]);
  });
});
