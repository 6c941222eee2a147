import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { ContainerDriver } from '../../../src/gen/common/common_pb.js';
import { MachineService, ApplyConfigurationRequest_Mode as Mode } from '../../../src/gen/machine/machine_pb.js';
import { eventually, startTestLab, type TestLab } from '../../support/lab.js';
import { wire } from '../wire.js';

const ALPHA_API = {
  'feature-gates': 'MutatingAdmissionPolicy=true',
  'runtime-config': 'admissionregistration.k8s.io/v1alpha1=true',
};

let lab: TestLab;
beforeAll(async () => {
  lab = await startTestLab({
    timing: { kubelet: '1s', staticPodGap: '1s', staticPodStart: '1s', crashBackoff: '1s' },
    nodes: [
      { name: 'a', role: 'controlplane' },
      { name: 'b', role: 'controlplane', configPatch: { cluster: { apiServer: { extraArgs: ALPHA_API } } } },
    ],
  });
});
afterAll(() => lab.close());

const now = () => lab.report().timeline.length;
const since = (from: number, event: string) =>
  lab.report().timeline.flatMap((entry, index) => (index >= from && entry.event === event ? entry.detail : []));

/** Asks the named control plane's own API server, so that the other's restarts do not matter. */
const kubectlVia = (node: string, ...args: string[]) =>
  lab.kubectl(`--server=https://${lab.node(node).address}:6443`, '--namespace=kube-system', ...args);

async function mirrorPod(name: string, via = 'a') {
  return JSON.parse((await kubectlVia(via, 'get', 'pod', name, '--ignore-not-found', '--output=json')) || 'null');
}

async function setImage(node: string, component: string, version: string) {
  const config = (await lab.machineConfig(node)).replace(
    new RegExp(`${component}:v[\\d.]+`),
    `${component}:${version}`,
  );
  await wire(lab, node).apply(config, Mode.NO_REBOOT);
}

it('replaces a mirror pod in steps, and leaves the API server alone for a new controller manager', async () => {
  const from = now();
  const steps: string[] = [];
  await setImage('b', 'kube-controller-manager', 'v1.33.5');
  await eventually('the new pod', async () => {
    const pod = await mirrorPod('kube-controller-manager-b');
    const [container] = pod?.status.containerStatuses ?? [];
    const state = container && `${container.image.split(':')[1]} ${container.state.waiting?.reason ?? container.ready}`;
    const step = pod ? state : 'none';
    if (step && step !== steps.at(-1)) steps.push(step);
    return step === 'v1.33.5 true';
  });

  expect(steps).toEqual(['v1.33.4 true', 'none', 'v1.33.5 ContainerCreating', 'v1.33.5 true']);
  expect(since(from, 'component-restarting')).toEqual([expect.stringContaining('kube-controller-manager')]);
});

it('restarts the API server for a new scheduler image, and can crash it once on the way', async () => {
  const from = now();
  const before = (await mirrorPod('kube-apiserver-b')).metadata.annotations;
  lab.crashAtNextStart('b', 'kube-apiserver', 'port in use');
  await setImage('b', 'kube-scheduler', 'v1.33.5');
  await lab.waitForEvent({ node: 'b', event: 'apiserver-ready' }, from);

  const { metadata, status } = await mirrorPod('kube-apiserver-b');
  expect(before).toMatchObject({ 'talos.dev/config-version': '1', 'talos.dev/config-file-version': '1111' });
  expect(metadata.annotations).toMatchObject({
    'talos.dev/config-version': '1',
    'talos.dev/config-file-version': '1112',
  });
  expect(status.containerStatuses).toMatchObject([{ ready: true, restartCount: 1 }]);
  expect(await kubectlVia('a', 'logs', 'kube-apiserver-b', '--previous')).toContain('port in use');
  expect(lab.report().violations).toEqual([]);
});

describe('a crash loop', () => {
  it.each(['kube-scheduler', 'kube-controller-manager', 'kube-apiserver'] as const)(
    'of %s shows in its pod, in the machine status and in both logs, until it is ended',
    async (component) => {
      const [pod, node, from] = [`${component}-b`, wire(lab, 'b'), now()];
      const container = async () => (await mirrorPod(pod)).status.containerStatuses[0];
      const { restartCount } = await container();
      const end = lab.crashLoop('b', component, 'bad flag');

      await eventually('two restarts', async () => {
        const { state, restartCount: count } = await container();
        return state.waiting?.reason === 'CrashLoopBackOff' && count >= restartCount + 2;
      });
      const unmetConditions = [{ name: 'staticPods', reason: `kube-system/${pod} not ready` }];
      await expect.poll(() => node.status()).toEqual({ stage: 'running', status: { ready: false, unmetConditions } });
      expect(await kubectlVia('a', 'get', 'node', 'b')).toContain(' Ready');
      expect(await kubectlVia('a', 'logs', pod, '--previous', '--tail=1')).toMatch(/^E.*err="bad flag"\n$/);
      expect(await node.containerLog(`kube-system/${pod}:${component}`, 1)).toMatch(/^\S+Z stderr F E.*"bad flag"\n$/);

      end();
      if (component === 'kube-apiserver') await lab.waitForEvent({ node: 'b', event: 'apiserver-ready' }, from);
      await expect.poll(container).toMatchObject({ ready: true, lastState: { terminated: { exitCode: 1 } } });
      expect(lab.node('b').ready).toBe(true);
    },
  );

  it('leaves two containers, which Talos tells apart by their IDs', async () => {
    const [node, id] = [wire(lab, 'a'), 'kube-system/kube-scheduler-a:kube-scheduler'];
    lab.crashLoop('a', 'kube-scheduler', 'gone')();
    await expect
      .poll(async () => (await mirrorPod('kube-scheduler-a')).status.containerStatuses[0].restartCount)
      .toBe(1);

    const [reply] = await node.call(MachineService.method.containers, {
      namespace: 'k8s.io',
      driver: ContainerDriver.CRI,
    });
    const both = reply.messages[0].containers.filter((container) => container.id.startsWith(`${id}:`));
    expect(both).toMatchObject([{ status: 'CONTAINER_EXITED' }, { status: 'CONTAINER_RUNNING' }]);
    expect(await node.containerLog(both[0].id)).not.toBe(await node.containerLog(both[1].id));
    await expect(node.containerLog(`${id}:zz`)).rejects.toThrow('not found');
    expect(await lab.talosctl('a', 'logs', '--kubernetes', both[1].id)).toContain('Starting kube-scheduler');
  });
});

describe('the real API server of 1.34', () => {
  const log = () => wire(lab, 'b').containerLog('kube-system/kube-apiserver-b:kube-apiserver');

  it('runs but never serves with the admission flags of 1.33, and its log says why', async () => {
    const from = now();
    await setImage('b', 'kube-apiserver', 'v1.34.3');
    await lab.waitForEvent({ node: 'b', event: 'component-started' }, from);

    await expect.poll(() => log().catch(String)).toContain('failed to list *v1beta1.MutatingAdmissionPolicy');
    expect(since(from, 'apiserver-ready')).toEqual([]);
  });

  it('crashes on a feature gate that it does not know, with its own last words', async () => {
    const from = now();
    const config = await lab.machineConfig('b');
    await wire(lab, 'b').apply(config.replace('MutatingAdmissionPolicy=', 'NoSuchGate='), Mode.NO_REBOOT);
    await lab.waitForEvent({ node: 'b', event: 'component-crashed' }, from);

    expect(await log()).toContain('unrecognized feature gate: NoSuchGate');
    expect(await log()).not.toContain('v1beta1.MutatingAdmissionPolicy');
  });
});

it('calls api-outage when the last serving API server is reconfigured or rebooted, and not for a dead one', async () => {
  lab.crashLoop('b', 'kube-apiserver');
  const from = now();
  await setImage('b', 'kube-apiserver', 'v1.33.6');
  await lab.waitForEvent({ node: 'b', event: 'component-started' }, from);
  expect(since(from, 'violation')).toEqual([]);

  await setImage('a', 'kube-scheduler', 'v1.33.5');
  await lab.waitForEvent({ node: 'a', event: 'apiserver-ready' }, from);
  expect(since(from, 'violation')).toEqual(['api-outage']);

  await wire(lab, 'a').reboot();
  await lab.waitForEvent({ node: 'a', event: 'down' }, from);
  expect(since(from, 'violation')).toEqual(['api-outage', 'api-outage']);
});

it('restates a Ready that the node controller takes away late, as a kubelet does', async () => {
  await lab.deploy({ replicas: 1, budget: false });
  const [{ metadata }] = (await lab.get('pods', '--selector=app=web')).items;
  const patch = JSON.stringify({ status: { conditions: [{ type: 'Ready', status: 'False' }] } });
  for (const pod of [[`pod/${metadata.name}`], ['--namespace=kube-system', 'pod/kube-controller-manager-a']]) {
    await lab.kubectl('patch', ...pod, '--subresource=status', '--patch', patch);
    const conditions = async () => (await lab.get(...pod)).status.conditions;
    await expect.poll(conditions).toContainEqual(expect.objectContaining({ type: 'Ready', status: 'True' }));
  }
});
