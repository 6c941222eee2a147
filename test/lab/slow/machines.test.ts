import { status } from '@grpc/grpc-js';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { MachineService, ApplyConfigurationRequest_Mode as Mode } from '../../../src/gen/machine/machine_pb.js';
import { EMPTY_SCHEMATIC, type NodeInput } from '../../../src/lab/index.js';
import { nodes, startTestLab, type TestLab } from '../../support/lab.js';
import { ON_DISK, stock, wire } from '../wire.js';

let lab: TestLab;
beforeAll(async () => {
  const timing = { install: '1s' };
  lab = await startTestLab({ talos: 'v1.13.2', nodes: nodes(1, 1), timing, missingImages: [stock('v1.13.7')] });
});
afterAll(() => lab.close());

async function worker(name: string, options: Omit<NodeInput, 'name' | 'role'> = {}) {
  await lab.addNode(name, options);
  return wire(lab, name);
}

const eventsOf = (node: string) => lab.report().timeline.flatMap((entry) => (entry.node === node ? entry.event : []));

describe.concurrent('the API of Talos 1.13 and later', () => {
  it('is unknown to 1.12', async () => {
    const node = await worker('old', { talos: 'v1.12.6' });
    await expect(node.pull(stock('v1.13.9'))).rejects.toMatchObject({ code: status.UNIMPLEMENTED });
    await expect(node.install(stock('v1.13.9'))).rejects.toMatchObject({ code: status.UNIMPLEMENTED });
  });

  it('installs only what was pulled into the same store, and neither cordons nor reboots', async () => {
    const node = await worker('plain');
    await expect(node.pull(stock('v1.13.7'))).rejects.toMatchObject({ code: status.NOT_FOUND });
    await expect(node.pull(stock('v1.14.0'))).rejects.toMatchObject({ code: status.NOT_FOUND });
    const name = await node.pull(stock('v1.13.9'), ON_DISK);
    await expect(node.install(name)).rejects.toThrow('not found in containerd store');

    expect(await node.install(name, ON_DISK)).toBe(0);
    expect(await node.version()).toBe('v1.13.2');
    await node.reboot();
    await lab.untilBooted('plain');
    expect(lab.node('plain')).toMatchObject({ talos: 'v1.13.9', image: stock('v1.13.9'), installs: 1 });
    expect(eventsOf('plain')).not.toContain('cordoned');
  });

  it('finishes an install whose stream broke, and tells of it in the log', async ({ expect }) => {
    const node = await worker('cut');
    const name = await node.pull(stock('v1.13.9'));
    lab.intercept({
      node: 'cut',
      method: 'LifecycleService/Upgrade',
      times: 1,
      before: ({ disconnect }) => void lab.waitForEvent({ node: 'cut', event: 'install-started' }).then(disconnect),
    });

    await expect(node.install(name)).rejects.toMatchObject({ code: status.UNAVAILABLE });
    await expect
      .poll(() => node.log())
      .toMatch(/\d{4}\/\d\d\/\d\d [\d:]{8}\.\d{6} \[talos\] upgrade completed successfully: exit_code=0\n/);
    await expect(node.install('')).rejects.toThrow('installer image name is required');
    expect(await node.log()).toContain(`[talos] starting upgrade: installer_image=${name}, disk=/dev/sda\n`);
    expect(await node.log(0)).toBe('');
  });

  it('refuses even an empty install while an installer runs', async () => {
    const node = await worker('busy');
    const name = await node.pull(stock('v1.13.9'));
    const started = lab.waitForEvent({ node: 'busy', event: 'install-started' });
    const isProbe = ({ request }) => request.source.imageName === '';
    const held = new Promise((resolve) => {
      lab.intercept({
        node: 'busy',
        method: 'Upgrade',
        when: isProbe,
        before: async () => {
          resolve(true);
          await started;
        },
      });
    });

    const probe = node.install('').catch((error) => error.details);
    await held;
    expect(await node.install(name)).toBe(0);
    expect(await probe).toBe('another installation/upgrade is already in progress');
  });

  it('reports a failed installer as an exit code, in the structured log of 1.14', async () => {
    const node = await worker('new', { talos: 'v1.14.0', fault: 'install-fails' });
    const name = await node.pull(`factory.talos.dev/metal-installer/${EMPTY_SCHEMATIC}:v1.14.1`);

    expect(await node.install(name)).toBe(6);
    expect(await node.log()).toContain(
      'upgrade failed {"component": "machined", "service": "lifecycle", "exit_code": 6}',
    );
    expect(await node.install(name)).toBe(0);
  });
});

describe.concurrent('the legacy upgrade', () => {
  it('pulls again what ImagePull fetched, since that went to another store', async () => {
    const node = await worker('cold', { talos: 'v1.12.6' });
    await node.call(MachineService.method.imagePull, { namespace: 1, reference: stock('v1.12.7') });
    await node.upgrade(stock('v1.12.7'));
    expect(eventsOf('cold').filter((event) => event === 'pulled')).toHaveLength(2);
  });

  it('accepts a second call and ignores it, and calls itself ready while it upgrades', async () => {
    const node = await worker('again', { talos: 'v1.12.6', fault: 'hangs-in-shutdown' });
    await node.upgrade(stock('v1.12.7'));
    await lab.waitForEvent({ node: 'again', event: 'hung' });
    await node.upgrade(stock('v1.12.8'));
    expect(await node.status()).toMatchObject({ stage: 'rebooting', status: { ready: true } });

    await lab.startNode('again');
    expect(lab.node('again')).toMatchObject({ talos: 'v1.12.7', installs: 1, boots: 1 });
  });

  it("keeps someone else's cordon", async () => {
    const node = await worker('kept');
    await lab.kubectl('cordon', 'kept');
    await node.upgrade(stock('v1.13.9'));
    await lab.untilBooted('kept');
    expect(await lab.cordoned()).toContain('kept');
  });

  it('takes two boots and no cordon when staged', async () => {
    await (await worker('staged')).upgrade(stock('v1.13.9'), { stage: true });
    await lab.untilBooted('staged', 2);
    expect(lab.node('staged')).toMatchObject({ talos: 'v1.13.9', installs: 1, boots: 2 });
    expect(eventsOf('staged')).not.toContain('cordoned');
  });
});

describe.concurrent('faults', () => {
  it.each(['rollback', 'install-fails'] as const)('%s brings the old version back, once', async (fault) => {
    const node = await worker(fault, { fault });
    await node.upgrade(stock('v1.13.9'));
    await lab.untilBooted(fault);
    expect(lab.node(fault)).toMatchObject({ talos: 'v1.13.2', installs: 1, boots: 1 });

    await node.upgrade(stock('v1.13.9'));
    await lab.untilBooted(fault, 2);
    expect(lab.node(fault).talos).toBe('v1.13.9');
  });

  it('never-returns keeps a node off until it is started', async () => {
    const node = await worker('gone', { fault: 'never-returns' });
    await node.upgrade(stock('v1.13.9'));
    await lab.waitForEvent({ node: 'gone', event: 'down' });
    await expect(wire(lab, 'gone', { endpoint: 'gone' }).version()).rejects.toThrow('ECONNREFUSED');

    await lab.startNode('gone');
    expect(await node.version()).toBe('v1.13.9');
  });

  it('never-ready leaves a node running on the new version, with an unmet condition', async ({ expect }) => {
    const node = await worker('sick', { fault: 'never-ready' });
    await node.upgrade(stock('v1.13.9'));
    await expect.poll(() => lab.kubectl('get', 'node', 'sick', '--output=wide')).toMatch(/NotReady.*v1\.13\.9/);
    const unmet = { ready: false, unmetConditions: [{ name: 'nodeReady' }] };
    expect(await node.status()).toMatchObject({ stage: 'running', status: unmet });
  });
});

describe.concurrent('ApplyConfiguration', () => {
  const withKubelet = async (node: string, version: string) =>
    (await lab.machineConfig(node)).replace('kubelet:v1.33.4', `kubelet:${version}`);

  it('keeps the submitted bytes, and has a saved config only after one was saved', async () => {
    const node = await worker('bytes');
    await expect(lab.machineConfig('bytes', 'persistent')).rejects.toThrow('NotFound');
    const config = `# Mine.\n${await lab.machineConfig('bytes')}`;
    await node.apply(config, Mode.NO_REBOOT);
    expect([await lab.machineConfig('bytes'), await lab.machineConfig('bytes', 'persistent')]).toEqual([
      config,
      config,
    ]);
  });

  it('holds a staged config until the next boot', async () => {
    const node = await worker('later');
    await node.apply(await withKubelet('later', 'v1.33.5'), Mode.STAGED);
    expect(await lab.machineConfig('later')).toContain('kubelet:v1.33.4');
    await node.reboot();
    await lab.untilBooted('later');
    expect(lab.node('later').kubelet).toBe('v1.33.5');
  });

  it('reverts a config in try mode', async ({ expect }) => {
    const node = await worker('trial');
    await node.apply(await withKubelet('trial', 'v1.33.5'), Mode.TRY, { tryModeTimeout: { seconds: 1n } });
    await expect.poll(() => eventsOf('trial').filter((event) => event === 'component-restarting')).toHaveLength(2);
    expect(await lab.machineConfig('trial')).toContain('kubelet:v1.33.4');
  });

  it('reboots when no mode is given', async ({ expect }) => {
    await (await worker('unset')).apply(await lab.machineConfig('unset'), 0);
    await expect.poll(() => lab.node('unset').boots).toBe(1);
  });

  it('refuses an image out of range, a document from 1.14, and both forms together', async ({ expect }) => {
    const [node, modern] = [wire(lab, 'w-1'), await worker('modern', { talos: 'v1.14.0' })];
    const kubelet = '---\napiVersion: v1alpha1\nkind: KubeletConfig\nimage: ghcr.io/siderolabs/kubelet:v1.33.4\n';
    const both = (await lab.machineConfig('w-1')) + kubelet;

    await expect(node.apply(await withKubelet('w-1', 'v1.37.0'), Mode.NO_REBOOT)).rejects.toThrow('is too new');
    await expect(node.apply(both, Mode.NO_REBOOT)).rejects.toThrow('not registered');
    await expect(modern.apply(both, Mode.NO_REBOOT)).rejects.toThrow('is already set in v1alpha1 config');
    await modern.apply(await withKubelet('modern', 'v1.33.5'), Mode.NO_REBOOT);
    await expect.poll(() => lab.node('modern').kubelet).toBe('v1.33.5');
  });
});

it('creates an inline manifest and lists it in the inventory, and from then on leaves it alone', async () => {
  const inline = (...names: string[]) => {
    const manifests = names.map((name) => ({
      name,
      contents: `{apiVersion: v1, kind: ConfigMap, metadata: {name: ${name}}}`,
    }));
    return `    inlineManifests: ${JSON.stringify(manifests)}\n`;
  };
  const config = await lab.machineConfig('cp-1');
  const inventory = async () =>
    (await lab.get('--namespace=kube-system', 'cm', 'talos-bootstrap-manifests-inventory')).data;

  await wire(lab, 'cp-1').apply(config + inline('first'), Mode.NO_REBOOT);
  await expect
    .poll(inventory)
    .toMatchObject({ default_first__ConfigMap: '', 'kube-system_kube-proxy_apps_DaemonSet': '' });
  await lab.kubectl('delete', 'configmap', 'first');
  await wire(lab, 'cp-1').apply(config + inline('first', 'second'), Mode.NO_REBOOT);

  await expect.poll(inventory).toHaveProperty('default_second__ConfigMap');
  expect(await lab.kubectl('get', 'configmaps', '--output=name')).not.toContain('first');
});
