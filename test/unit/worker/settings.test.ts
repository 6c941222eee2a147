import { expect, it } from 'vitest';
import { activitySettingsOf, parseSettings } from '../../../src/worker/settings.js';

it('hands activities what flags and variables gave, and takes an empty value for none', () => {
  const settings = parseSettings({
    alertmanagerUrl: 'http://127.0.0.1:9093',
    alertmanagerHeaders: '{"X-Scope-OrgID": "ops"}',
    snapshotDir: '/var/snapshots',
    snapshotKeep: '2',
    notifySlack: '',
    listen: '[::1]:9464',
  });
  expect(settings.listen).toEqual({ host: '::1', port: 9464 });
  expect(activitySettingsOf(settings)).toEqual({
    alertmanager: { url: 'http://127.0.0.1:9093', headers: { 'X-Scope-OrgID': 'ops' } },
    snapshots: { directory: '/var/snapshots', keep: 2 },
    notifications: {},
  });
});

it('keeps snapshots in the state directory, unless it is told of another', () => {
  const snapshotsWith = (values: object) =>
    activitySettingsOf(parseSettings({ stateDir: '/state', ...values })).snapshots;
  expect(snapshotsWith({})).toEqual({ directory: '/state/snapshots', keep: 5 });
  expect(snapshotsWith({ snapshotDir: '/backups', snapshotKeep: '0' })).toEqual({ directory: '/backups', keep: 0 });
});

it.each([
  [true, true],
  ['true', true],
  ['false', false],
  ['0', false],
  ['', undefined],
])('reads --trust-requests %j as %s', (trustRequests, expected) => {
  expect(parseSettings({ trustRequests }).trustRequests).toBe(expected);
});

it('names every bad setting by flag and variable, and quotes no value', () => {
  const parse = () =>
    parseSettings({ notifySlack: 'hooks/T0KEN', alertmanagerHeaders: 'T0KEN', embeddedPort: 'T0KEN' });
  expect(parse).toThrow(
    /--alertmanager-headers .*\n--notify-slack \(BELAY_NOTIFY_SLACK\): expected an http.*\n--embedded-port .*1 to 65535/,
  );
  expect(parse).not.toThrow(/T0KEN/);
});
