import { status } from '@grpc/grpc-js';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { LifecycleService } from '../../../src/gen/machine/lifecycle_pb.js';
import { ApplyConfigurationRequest_Mode as Mode } from '../../../src/gen/machine/machine_pb.js';
import { EMPTY_SCHEMATIC, type NodeInput } from '../../../src/lab/index.js';
import { eventually, nodes, startTestLab, type TestLab } from '../../support/lab.js';
import { IN_MEMORY, stock, wire } from '../wire.js';

const factory = (version: string) => `factory.talos.dev/metal-installer/${EMPTY_SCHEMATIC}:${version}`;
const FAILED =
  /^[\d/]+ [\d:.]+ machined Internal \[\/machine\.LifecycleService\/Upgrade\] [\d.]+(?:µ|m)?s stream rpc error: code = Internal desc = upgrade failed: (.*) \(.*\)$/m;

let lab: TestLab;
beforeAll(async () => {
  lab = await startTestLab({ talos: 'v1.13.2', nodes: nodes(1), timing: { installerStart: '3s' } });
});
afterAll(() => lab.close());

async function worker(name: string, options: Omit<NodeInput, 'name' | 'role'> = {}) {
  await lab.addNode(name, options);
  return wire(lab, name);
}

const failureOn = (name: string) =>
  eventually('the request to be logged', async () => FAILED.exec(await wire(lab, name).log())?.[1]);

/** Starts an install, and returns the means to cut its stream. */
async function startInstall(name: string, image: string, { isCutAtOnce = false } = {}) {
  const node = wire(lab, name);
  const pulled = await node.pull(image);
  return new Promise<() => void>((resolve) => {
    lab.intercept({
      node: name,
      method: 'Upgrade',
      times: 1,
      before: ({ disconnect }) => {
        if (isCutAtOnce) disconnect();
        resolve(disconnect);
      },
    });
    node.install(pulled).catch(() => undefined);
  });
}

describe.concurrent('a pull', () => {
  it('stores a reference with a tag and a digest without the tag', async () => {
    const node = await worker('pinned');
    const digest = `@sha256:${'ab'.repeat(32)}`;
    const name = await node.pull(stock('v1.13.9') + digest);
    expect(name).toBe(`ghcr.io/siderolabs/installer${digest}`);

    await expect(node.install(stock('v1.13.9') + digest)).rejects.toMatchObject({ code: status.INTERNAL });
    expect(await failureOn('pinned')).toContain('not found in containerd store');
    expect(await node.log()).toContain('starting upgrade');
    expect(await node.install(name)).toBe(0);
  });

  it("takes the node's own time", async () => {
    await Promise.all([worker('slow', { pullTime: '1h' }), worker('quick')]);
    const slow = wire(lab, 'slow', { deadlineMs: 2000 }).pull(stock('v1.13.9'));
    await Promise.all([
      expect(slow).rejects.toMatchObject({ code: status.DEADLINE_EXCEEDED }),
      wire(lab, 'quick').pull(stock('v1.13.9')),
    ]);
  });
});

describe.concurrent('an install that is cut', () => {
  it('as it arrives logs its start, and writes nothing', async () => {
    await worker('early');
    await startInstall('early', stock('v1.13.9'), { isCutAtOnce: true });
    expect(await failureOn('early')).toBe('failed to create lease: context canceled');
    expect(await wire(lab, 'early').log()).toContain('starting upgrade');
    expect(lab.node('early').installs).toBe(0);
  });

  it('before its task starts writes nothing, and lets go of the lock', async () => {
    const node = await worker('midway');
    const cut = await startInstall('midway', stock('v1.13.9'));
    await eventually('the start', async () => (await node.log()).includes('starting upgrade'));
    await expect(node.install('')).rejects.toThrow('already in progress');
    cut();

    expect(await failureOn('midway')).toBe('failed to create container: context canceled');
    await expect(node.install('')).rejects.toThrow('name is required');
    expect(lab.node('midway').installs).toBe(0);
  });

  it.for([
    ['v1.13.2', 'v1.13.9', 'upgrade completed successfully: exit_code=0'],
    ['v1.14.0', 'v1.14.1', 'upgrade completed {"component": "machined", "service": "lifecycle", "exit_code": 0}'],
  ])('while it runs on %s finishes, with no more progress in the log', async ([talos, target, completed]) => {
    const node = await worker(talos, { talos });
    const cut = await startInstall(talos, factory(target));
    await lab.waitForEvent({ node: talos, event: 'install-started' }).then(cut);

    expect(await failureOn(talos)).toMatch(/^failed to send exit code: rpc error: code = Canceled/);
    const log = await node.log();
    expect(log).toContain('[talos] error streaming output: failed to send message');
    expect(log).toContain(completed);
    expect(log.match(/upgrade progress/g)).toHaveLength(2);
  });
});

describe.concurrent('an installer', () => {
  it.for([
    ['v1.13.3', 'v1.13.9', [512]],
    ['v1.14.1', 'v1.14.2', []],
  ] as const)('on %s is heard in chunks or in lines', async ([talos, target, sizesOfBrokenOff]) => {
    const node = await worker(talos, { talos });
    const source = { imageName: await node.pull(factory(target)) };
    const replies = await node.call(LifecycleService.method.upgrade, { containerd: IN_MEMORY, source });

    const messages = replies.slice(0, -1).map(({ progress }) => progress.response.value);
    expect(messages.filter((message) => !message.endsWith('\n')).map(({ length }) => length)).toEqual(sizesOfBrokenOff);
  });

  it.for([
    ['metal', 1],
    ['hcloud', 0],
  ] as const)('on %s exits with %i for a config with no disk, which could be applied', async ([platform, exitCode]) => {
    const node = await worker(platform, { platform });
    await node.apply((await lab.machineConfig(platform)).replace(/ +disk: .*\n/, ''), Mode.NO_REBOOT);
    expect(await node.install(await node.pull(stock('v1.13.9')))).toBe(exitCode);
  });

  it('with a private name keeps the extensions of a self-built system', async () => {
    const image = 'registry.example/me/board-installer:v1.13.9';
    const node = await worker('board', { extensions: ['iscsi-tools'] });
    await node.install(await node.pull(image));
    await node.reboot();
    await lab.untilBooted('board');
    expect(lab.node('board')).toMatchObject({ image, talos: 'v1.13.9', platform: 'metal' });
    expect(await lab.talosctl('board', 'get', 'extensions')).toContain('iscsi-tools');
  });
});
