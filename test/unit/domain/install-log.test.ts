import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { endOfLog, judgeInstallLog, tailOfInstaller } from '../../../src/domain/node/install-log.js';

const IMAGE = 'factory.talos.dev/metal-installer/abc:v1.13.9';
const SENT = { at: '2026-03-01T12:00:00Z', api: 'lifecycle' } as const;
const at = (time: string, text: string) => `2026/03/01 ${time}.000000 ${text}`;
const BOOT = at('08:00:00', 'task loadConfig (1/1): starting');
const UNSENT = at(
  '12:00:30',
  'machined Internal [/machine.LifecycleService/Upgrade] 29s stream rpc error: code = Internal desc = upgrade failed: failed to send exit code: canceled',
);

describe.each([
  {
    talos: '1.13',
    start: (image: string) => `starting upgrade: installer_image=${image}, disk=/dev/sda`,
    completed: 'upgrade completed successfully: exit_code=0',
    failed: 'upgrade failed: exit_code=1',
  },
  {
    talos: '1.14',
    start: (image: string) => `starting upgrade {"installer_image": "${image}", "disk": "/dev/sda"}`,
    completed: 'upgrade completed {"exit_code": 0}',
    failed: 'upgrade failed {"exit_code": 7}',
  },
])('the log of Talos $talos', ({ start, completed, failed }) => {
  const ours = at('12:00:01', start(IMAGE));
  const output = at('12:00:02', 'upgrade progress {"message": "upgrade completed"}');
  it.each([
    ['has our start and its end', [BOOT, ours, at('12:00:30', completed)], 'installed'],
    [
      'has our start, its end, and a reply that could not be sent',
      [BOOT, ours, at('12:00:30', completed), UNSENT],
      'installed',
    ],
    ['has our start and a failure', [BOOT, ours, at('12:00:30', failed)], 'failed'],
    ...[
      [`installer image "${IMAGE}" not found in containerd store: not found`, 'not-sent'],
      ['failed to create lease: context canceled', 'not-sent'],
      ['failed to create container: context canceled', 'not-sent'],
      ['failed to create task: context canceled', 'not-sent'],
      ['failed to start task: context canceled', 'unknown'],
      ['failed to record installer PID: timeout', 'unknown'],
    ].map(([error, verdict]) => [
      `has our start, and a call that ended with ${error}`,
      [BOOT, ours, UNSENT.replace(/failed to send.*/, error)],
      verdict,
    ]),
    ['has our start and no end', [BOOT, ours], 'unknown'],
    ["has an end only in the installer's output", [BOOT, ours, output], 'unknown'],
    ['has no start, and reaches back to the claim', [BOOT], 'not-sent'],
    ['has no start, and begins after the claim', [at('12:05:00', 'service[etcd]: healthy')], 'unknown'],
    ['is empty', [], 'unknown'],
    ['has only a failure from long before', [BOOT, at('11:00:00', start(IMAGE)), at('11:00:09', failed)], 'not-sent'],
    [
      'has an install of another image',
      [BOOT, at('12:00:01', start(`${IMAGE}0`)), at('12:00:30', completed)],
      'unknown',
    ],
  ])('%s', (_, lines, verdict) => {
    const log = lines.join('\n');
    // The worker's clock may be anywhere. Without the node's own time, the claim's age counts back from the log's end.
    const now = at('12:10:00', 'machined OK [/machine.MachineService/Version]');
    onTestFinished(() => void vi.useRealTimers());
    for (const sentAt of ['2020-01-01T00:00:00Z', '2030-01-01T00:00:00Z']) {
      vi.setSystemTime(Date.parse(sentAt) + 10 * 60_000);
      expect(judgeInstallLog(log && `${log}\n${now}`, IMAGE, { ...SENT, at: sentAt })).toBe(verdict);
    }
    const logTime = endOfLog(at('12:00:00', 'service[cri]: healthy'));
    for (const time of ['2020-01-01T00:00:00Z', '2030-01-01T00:00:00Z']) {
      expect(judgeInstallLog(log, IMAGE, { ...SENT, at: time, logTime })).toBe(verdict);
    }
  });

  it('knows the image by the name under which the node stored it', () => {
    const log = [BOOT, at('12:00:01', start('r.example/i@sha256:0f')), at('12:00:30', completed)].join('\n');
    const sent = { ...SENT, storedAs: 'r.example/i@sha256:0f' };
    expect(judgeInstallLog(log, 'r.example/i:v1.13.9@sha256:0f', sent)).toBe('installed');
  });
});

it("shows an installer's last words, but not the config that it quotes", () => {
  const output = 'running\nError: error loading machine configuration: unknown keys found:\n  token: abc123\n';
  expect(tailOfInstaller(output)).toBe('running\nError: error loading machine configuration (see the machined log)');
  expect(tailOfInstaller(`${'early\n'.repeat(50)}no space left\n`).split('\n')).toHaveLength(12);
});
