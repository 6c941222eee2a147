import { BY_ITSELF, subject } from './entry.js';

const safeguards = subject('Safeguards');

export const SAFEGUARDS = {
  HealthCheckFalse: safeguards('A [health check](production.md#health-checks) is false', BY_ITSELF),
  HealthCheckError: safeguards(
    'A [health check](production.md#health-checks) cannot be evaluated, as with a missing field or a kind that is not served',
    BY_ITSELF,
  ),
  HealthCheckEmpty: safeguards(
    'A [health check](production.md#health-checks) passes because it finds no object to check',
  ),
  Soaking: safeguards(
    'The health checks must keep passing for `nodes.soak`, or a wave of a fleet soaks. `skip` ends the soak',
  ),
  OutsideWindow: safeguards('No maintenance window is open. `run-now` ignores the windows'),
  HookRunning: safeguards("A hook's Job has not finished", BY_ITSELF),
  HookFailed: safeguards(
    "A hook's Job failed or ran out of time. Skipping an after hook ends the run `partial`",
    'On `retry` or `skip`',
  ),
  SnapshotRunning: safeguards('An etcd snapshot is being saved', BY_ITSELF),
  SnapshotCorrupt: safeguards('An etcd snapshot did not match its checksum, and was thrown away', BY_ITSELF),
  SnapshotFailed: safeguards('The worker cannot write an etcd snapshot', 'On `retry` or `skip`'),
  SilencesNotConfigured: safeguards('The request has silences, but the worker has no Alertmanager address'),
  SilenceFailed: safeguards('Alertmanager did not take a silence'),
  SilenceExpired: safeguards('A silence has reached its `maxDuration`, so its alerts fire again'),
  NotificationFailed: safeguards('A receiver did not take a notification'),
};
