import { status } from '@grpc/grpc-js';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { startKubernetesTap } from '../../support/kubernetes-tap.js';
import { startTestLab, type TestLab } from '../../support/lab.js';
import { stock, wire } from '../wire.js';

let lab: TestLab;
beforeAll(async () => {
  lab = await startTestLab();
});
afterAll(() => lab.close());

it('can lose a Talos call before its effect, or its reply after', async () => {
  lab.intercept({ method: 'Reboot', node: 'w-1', times: 1, before: () => 'drop' });
  await expect(wire(lab, 'w-1').reboot()).rejects.toMatchObject({ code: status.UNAVAILABLE });
  expect(lab.report().timeline).toEqual([]);

  lab.intercept({ method: 'Reboot', node: 'w-1', times: 1, after: () => ({ code: status.INTERNAL, message: 'lost' }) });
  await expect(wire(lab, 'w-1').reboot()).rejects.toMatchObject({ code: status.INTERNAL });
  await lab.untilBooted('w-1');
  expect(lab.countCalls({ method: 'MachineService/Reboot' })).toBe(2);
});

it('can lose a Kubernetes call before its effect, or its reply after', async () => {
  using tap = await startKubernetesTap(lab);
  const cordon = () =>
    lab.kubectl(`--server=${tap.server}`, 'patch', 'node/w-1', '--patch={"spec":{"unschedulable":true}}');
  const patch = { method: 'PATCH', path: /nodes\/w-1/, body: /unschedulable/, times: 1 };

  tap.intercept({ ...patch, before: () => ({ status: 403, message: 'not today' }) });
  await expect(cordon()).rejects.toThrow('not today');
  expect(await lab.cordoned()).toEqual([]);

  tap.intercept({ ...patch, after: () => 'drop' });
  await expect(cordon()).rejects.toThrow('EOF');
  expect(await lab.cordoned()).toEqual(['w-1']);
  await lab.kubectl('uncordon', 'w-1');
});

it('can take the API address away and bring it back', async () => {
  lab.stopBalancer();
  await expect(lab.get('nodes')).rejects.toThrow('refused');
  await lab.startBalancer();
  expect((await lab.get('nodes')).items).toHaveLength(2);
});

it('can silence a node, whether it is dialled or proxied to', async () => {
  const restore = lab.silenceNode('w-1');
  for (const endpoint of ['w-1', 'cp-1']) {
    const silent = wire(lab, 'w-1', { endpoint, deadlineMs: 500 });
    await expect(silent.version()).rejects.toMatchObject({ code: status.DEADLINE_EXCEEDED });
  }
  restore();
  expect(await wire(lab, 'w-1', { endpoint: 'w-1' }).version()).toBe('v1.12.6');
});

it('does not let a worker forward calls', async () => {
  await expect(wire(lab, 'cp-1', { endpoint: 'w-1' }).version()).rejects.toThrow('no request forwarding');
});

it('holds a talosconfig to its role and its expiry', async () => {
  const reader = wire(lab, 'w-1', { talosconfig: await lab.issueTalosconfig({ role: 'os:reader', context: 'ro' }) });
  const expired = wire(lab, 'w-1', {
    talosconfig: await lab.issueTalosconfig({ expires: new Date(Date.now() - 60_000) }),
  });

  expect(await reader.version()).toBe('v1.12.6');
  await expect(reader.upgrade(stock('v1.12.7'))).rejects.toMatchObject({ code: status.PERMISSION_DENIED });
  await expect(reader.resource('config', 'MachineConfigs.config.talos.dev', 'v1alpha1')).rejects.toThrow(
    'not authorized',
  );
  await expect(expired.version()).rejects.toMatchObject({ code: status.UNAVAILABLE });
});

it("lists secrets that cover all of a machine config's keys and tokens", async () => {
  const values = [...(await lab.machineConfig('cp-1')).matchAll(/^ *(?:key|token|secret\w*): (\S+)/gm)];
  expect(values).toHaveLength(9);
  for (const [, value] of values) expect(lab.secrets().some((secret) => value.includes(secret))).toBe(true);
});

it('can bring a node back under another Node name', async () => {
  await lab.addNode('before');
  lab.renameAtNextBoot('before', 'after');
  await wire(lab, 'before').reboot();
  await lab.untilBooted('before');
  expect(await lab.kubectl('get', 'nodes')).toMatch(/after +Ready.*before +NotReady/s);
});
