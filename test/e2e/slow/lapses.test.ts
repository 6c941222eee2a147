import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { afterAll, afterEach, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { LOOPBACK, portOf } from '../../../src/worker/ports.js';
import { startEnvironment, type TestEnvironment } from '../../support/environment.js';
import { nodes } from '../../support/lab.js';

let testEnv: TestEnvironment;
beforeAll(async () => {
  testEnv = await startEnvironment({ talos: 'v1.13.6', nodes: nodes(1), timing: { reboot: '3s' } });
});
afterEach(() => testEnv.terminate());
afterAll(() => testEnv.close());

describe('an upgrade goes on by itself', { timeout: 300_000 }, () => {
  it.for([
    ['empty', '', 'v1.13.7', 'TalosconfigUnreadable'],
    ['half written', 'context: lab\ncontexts:\n  lab:\n', 'v1.13.8', 'NoEndpoints'],
  ])('after the talosconfig was %s', async ([, text, talos, reason]) => {
    const { lab } = testEnv;
    const whole = readFileSync(lab.talosconfig);
    onTestFinished(() => writeFileSync(lab.talosconfig, whole));
    lab.intercept({ method: 'Reboot', times: 1, after: () => writeFileSync(lab.talosconfig, text) });
    await testEnv.start({ talos });
    await testEnv.waitingOn(reason);

    writeFileSync(lab.talosconfig, whole);
    expect(await testEnv.outcome()).toBe('upgraded');
  });

  it('while a webhook that fails open holds each write of a Node for 10 s', async () => {
    const silent = createServer((socket) => socket.on('error', () => {}));
    await once(silent.listen(0, LOOPBACK), 'listening');
    onTestFinished(() => void silent.close());
    await testEnv.lab.apply({
      apiVersion: 'admissionregistration.k8s.io/v1',
      kind: 'ValidatingWebhookConfiguration',
      metadata: { name: 'policy' },
      webhooks: [
        {
          name: 'policy.example.com',
          failurePolicy: 'Ignore',
          sideEffects: 'None',
          admissionReviewVersions: ['v1'],
          clientConfig: { url: `https://${LOOPBACK}:${portOf(silent)}` },
          rules: [{ operations: ['UPDATE'], apiGroups: [''], apiVersions: ['v1'], resources: ['nodes'] }],
        },
      ],
    });
    const { installs } = testEnv.lab.node('cp-1');

    expect(await testEnv.upgrade({ talos: 'v1.13.9' })).toBe('upgraded');
    expect(testEnv.lab.node('cp-1')).toMatchObject({ talos: 'v1.13.9', installs: installs + 1 });
    expect(await testEnv.traces()).toEqual([]);
  });
});
