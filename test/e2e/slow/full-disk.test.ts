import { expect, it } from 'vitest';
import { runInNamespace } from '../../support/namespace.js';

it('starts the embedded Temporal once there is room, after a first start on a full disk', {
  timeout: 180_000,
}, async () => {
  const { stdout, stderr } = await runInNamespace(`
    mkdir disk && mount -t tmpfs -o size=200k none disk
    echo 'contexts: {}' > talosconfig
    worker() { belay worker --embedded --talosconfig talosconfig --state-dir disk; }
    ! worker
    mount -o remount,size=100m disk
    mkfifo said
    worker > said 2>&1 &
    sed '/Worker ready/q' said
  `);
  expect(stderr).toMatch(/Cannot create \S+temporal.db.*disk is full/);
  expect(stdout).toContain('Worker ready');
});
