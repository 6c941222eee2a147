import { status } from '@grpc/grpc-js';
import { expect, it } from 'vitest';
import { TalosError } from '../../../src/talos/errors.js';

const NODE = { name: 'cp-1', address: '10.0.0.2' };

it.each([
  ['Version', status.UNAVAILABLE, 'connection refused', 'transient', 'Unreachable', false],
  ['Upgrade', status.DEADLINE_EXCEEDED, 'Deadline exceeded', 'transient', 'Unreachable', false],
  [
    'Upgrade',
    status.DEADLINE_EXCEEDED,
    'error validating etcd for upgrade: timeout',
    'transient',
    'EtcdUnhealthy',
    true,
  ],
  [
    'Upgrade',
    status.UNKNOWN,
    'error validating installer image "x": not found',
    'needs-person',
    'ImageUnavailable',
    true,
  ],
  [
    'Upgrade',
    status.FAILED_PRECONDITION,
    'method is not supported in container mode',
    'needs-person',
    'TalosRefused',
    true,
  ],
  ['Upgrade', status.INTERNAL, 'upgrade failed: broken pipe', 'transient', 'TalosError', false],
  ['ImagePull', status.UNKNOWN, '401 Unauthorized', 'needs-person', 'ImageUnavailable', false],
  ['Pull', status.DEADLINE_EXCEEDED, 'Deadline exceeded', 'needs-person', 'PullStalled', false],
  ['ImagePull', status.UNKNOWN, '503 Service Unavailable', 'transient', 'TalosError', false],
  ['Read', status.PERMISSION_DENIED, 'not authorized', 'needs-person', 'Forbidden', true],
  ['Version', status.PERMISSION_DENIED, 'no request forwarding', 'transient', 'Unreachable', true],
  [
    'ApplyConfiguration',
    status.FAILED_PRECONDITION,
    'another apply is already in progress',
    'transient',
    'TalosError',
    true,
  ],
])('%s failing with %i "%s" is %s: %s', (method, code, details, severity, reason, refused) => {
  const error = new TalosError(code, details, method, NODE);
  expect({ severity: error.severity, reason: error.finding.reason, refused: error.refused }).toEqual({
    severity,
    reason,
    refused,
  });
});

it('shows the verdict on a refused config, and nothing that Talos quotes of it', () => {
  const details = 'token: abc123\n1.37.0 is too new to be used with Talos 1.13.9';
  const { message } = new TalosError(status.INVALID_ARGUMENT, details, 'ApplyConfiguration', NODE);
  expect(message).toBe('cp-1 refused ApplyConfiguration: 1.37.0 is too new to be used with Talos 1.13.9');
});
