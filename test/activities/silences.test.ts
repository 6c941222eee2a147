import { randomUUID } from 'node:crypto';
import { MockActivityEnvironment } from '@temporalio/testing';
import { beforeAll, describe, expect, it, vi } from 'vitest';
import { silenceActivities } from '../../src/activities/safeguards/silences.js';
import { startAlertmanager } from '../support/alertmanager.js';
import { startReceiver } from '../support/receiver.js';

const MINUTE = 60_000;
const PATIENCE = { timeout: 30_000 };
let url;
let get;

beforeAll(async () => {
  const alertmanager = await startAlertmanager();
  ({ url, get } = alertmanager);
  return alertmanager.stop;
});

const minutesLeft = ({ endsAt }) => Math.round((Date.parse(endsAt) - Date.now()) / MINUTE);

function newRun(silence = {}, settings = { alertmanager: { url: `${url}/` } }) {
  const call = { cluster: 'prod', run: randomUUID(), pollMs: 0, quietMs: 0 };
  const matchers = [{ name: 'run', value: call.run, matchType: '=' }];
  const silences = [{ matchers, maxDuration: 240 * MINUTE, ...silence }];
  return {
    // Each call is served by a new worker, which knows nothing of the last.
    hold: (leaseMs, more = {}) =>
      new MockActivityEnvironment().run(silenceActivities(settings).holdSilences, call, { silences, leaseMs, ...more }),
    stored: async () => (await get('silences')).filter(({ comment }) => comment.includes(call.run)),
    async lapse() {
      await vi.waitUntil(async () => (await this.stored()).every(({ status }) => status.state === 'expired'), PATIENCE);
    },
  };
}

describe('silences in a real Alertmanager', () => {
  it('suppress the alerts that match, and no others', async () => {
    const matchers = [
      { name: 'alertname', value: 'Ceph.*', matchType: '=~' },
      { name: 'severity', value: 'critical', matchType: '!=' },
      { name: 'pool', value: 'db-.*', matchType: '!~' },
    ];
    expect(await newRun({ matchers }).hold(25 * MINUTE)).toEqual([]);

    const alerts = [
      { alertname: 'CephOSDDown' },
      { alertname: 'CephFull', severity: 'critical' },
      { alertname: 'CephSlow', pool: 'db-1' },
      { alertname: 'DiskFull' },
    ];
    const body = JSON.stringify(alerts.map((labels) => ({ labels })));
    await fetch(`${url}/api/v2/alerts`, { method: 'POST', headers: { 'content-type': 'application/json' }, body });

    const firing = (await get('alerts?silenced=false')).map(({ labels }) => labels.alertname);
    expect(new Set(firing)).toEqual(new Set(['CephFull', 'CephSlow', 'DiskFull']));
  });

  it("are extended in place, then cut to a tail, without touching another run's", async () => {
    const [run, other] = [newRun(), newRun()];
    await other.hold(20 * MINUTE);
    await run.hold(10 * MINUTE);
    const [{ id }] = await run.stored();

    await run.hold(25 * MINUTE);
    expect((await run.stored()).map((each) => [each.id, minutesLeft(each)])).toEqual([[id, 25]]);
    await run.hold(5 * MINUTE, { onlyIfActive: true });
    expect((await run.stored()).map((each) => [each.id, minutesLeft(each)])).toEqual([[id, 5]]);
    await run.hold(0);
    expect(await run.stored()).toMatchObject([{ id, status: { state: 'expired' } }]);
    expect((await other.stored()).map(minutesLeft)).toEqual([20]);
  });

  it('lapse when nobody renews them, and come back when the run goes on', async () => {
    const run = newRun();
    await run.hold(1_500);
    await run.lapse();

    await run.hold(5 * MINUTE, { onlyIfActive: true });
    expect(await run.stored()).toHaveLength(1);
    await run.hold(25 * MINUTE);
    expect(await run.stored()).toMatchObject([{ status: { state: 'active' } }, { status: { state: 'expired' } }]);
  });

  it('end for good at their maxDuration', async () => {
    const run = newRun({ maxDuration: 1_500 });
    await run.hold(25 * MINUTE);
    await run.lapse();

    expect(await run.hold(25 * MINUTE)).toMatchObject([{ reason: 'SilenceExpired' }]);
    expect(await run.stored()).toHaveLength(1);
  });

  it('come back as a warning, with the reason, when they are refused', async () => {
    const run = newRun({ matchers: [{ name: 'alertname', value: '(', matchType: '=~' }] });
    expect(await run.hold(MINUTE)).toEqual([
      {
        reason: 'SilenceFailed',
        message: expect.stringMatching(/"alertname=~\(" is not held: .*400 .*regular expression/),
      },
    ]);
  });
});

describe('silences without a working Alertmanager', () => {
  it('warn when none is configured', async () => {
    expect(await newRun({}, {}).hold(MINUTE)).toMatchObject([{ reason: 'SilencesNotConfigured' }]);
  });

  it.each([
    [401, 'answered 401'],
    [200, 'did not answer as its v2 API does'],
    ['never', 'did not answer in time'],
  ])('warn, and hold nothing up, when the answer is %s', async (status, cause) => {
    const receiver = await startReceiver(status);
    const alertmanager = { url: `${receiver.url}/s3cret`, headers: { 'X-Scope-OrgID': 'ops' } };

    expect(await newRun({}, { alertmanager }).hold(MINUTE)).toEqual([
      { reason: 'SilenceFailed', message: `Alerts are not silenced: Alertmanager ${cause}.` },
    ]);
    expect(receiver.requests).toMatchObject([{ path: '/s3cret/api/v2/silences', headers: { 'x-scope-orgid': 'ops' } }]);
  });
});
