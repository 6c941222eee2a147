import { afterAll, beforeAll, describe, expect, it, onTestFinished, vi } from 'vitest';
import { Trouble } from '../../src/api/finding.js';
import { type HopBench, ONCE, startHopBench } from '../support/hop.js';
import { eventually, nodes } from '../support/lab.js';

const DONE = { kind: 'done', value: 'verified' };
const BROKEN = 'v1.33.99';

let bench: HopBench;

beforeAll(async () => {
  bench = await startHopBench({
    nodes: nodes(1, 3),
    timing: { crashBackoff: '1s' },
    missingImages: [`registry.k8s.io/kube-apiserver:${BROKEN}`, `ghcr.io/siderolabs/kubelet:${BROKEN}`],
  });
});
afterAll(() => bench.close());

function step(node, component, version = 'v1.34.3') {
  const registry = component === 'kubelet' ? 'ghcr.io/siderolabs' : 'registry.k8s.io';
  const image = `${registry}/${component}:${version}`;
  return { node: bench.ref(node), component, part: component, version, image, selector: '', mayLower: true };
}

const applies = () => bench.lab.countCalls({ method: 'ApplyConfiguration' });
const unmet = (text) => ({ kind: 'waiting', findings: [{ message: expect.stringContaining(text) }] });

/** A component's step, as the workflow takes it. Setting an image that is set changes nothing. */
async function update(input, call = {}) {
  const applied = await bench.act('applyComponent', input, { ...call, pollMs: 50_000 });
  return applied.value === 'set' ? bench.act('verifyComponent', input, call) : applied;
}

/** The first outcome whose cause holds `text`. */
function untilUnmet(input, text) {
  return eventually(text, async () => {
    const outcome = await update(input, ONCE);
    return outcome.findings?.[0].message.includes(text) && outcome;
  });
}

it('changes nothing for a run that has lost the lock', async () => {
  await expect(update(step('w-1', 'kubelet', 'v1.33.5'), { run: 'run-2' })).rejects.toMatchObject({ type: 'LockLost' });
  expect(applies()).toBe(0);
});

describe('the only API server', () => {
  it('that never starts has a command that works with the API down, and is then left restored', async () => {
    const broken = {
      ...step('cp-1', 'kube-apiserver', BROKEN),
      previous: 'registry.k8s.io/kube-apiserver:v1.33.4',
    };
    expect(await bench.act('applyComponent', broken)).toMatchObject({ value: 'set' });
    const { findings } = await untilUnmet(broken, 'the Kubernetes API does not answer');

    const [, ...words] = findings[0].commands[0].words;
    await bench.lab.talosctl('cp-1', ...words.slice(2));
    const sent = applies();

    expect(await update(step('cp-1', 'kube-apiserver', 'v1.33.4'))).toEqual(DONE);
    expect(await bench.act('verifyComponent', broken)).toMatchObject({
      kind: 'blocked',
      findings: [{ reason: 'ConfigReverted' }],
    });
    expect(applies()).toBe(sent);
  });

  it('is done only when the new one serves, though its pod is Ready before that', async () => {
    expect(await update(step('cp-1', 'kube-apiserver'))).toEqual(DONE);
    const at = bench.ref('cp-1').address;
    expect(await bench.cluster.kubernetes.json('GET', '/version', { at })).toMatchObject({ gitVersion: 'v1.34.3' });
  });

  it('whose /readyz cannot be reached must have been Ready for a while without a restart', async () => {
    const { transport } = bench.cluster.kubernetes;
    const fetch = transport.fetch.bind(transport);
    const firewall = new Trouble('transient', { reason: 'Unreachable', message: 'timed out' });
    vi.spyOn(transport, 'fetch').mockImplementation((request) =>
      request.at ? Promise.reject(firewall) : fetch(request),
    );
    onTestFinished(() => void vi.restoreAllMocks());

    async function lookWith(startedSecondsAgo) {
      const ago = (seconds) => new Date(Date.now() - seconds * 1000).toISOString();
      const patch = [
        { op: 'replace', path: '/status/containerStatuses/0/state/running/startedAt', value: ago(startedSecondsAgo) },
        {
          op: 'replace',
          path: '/status/conditions',
          value: [{ type: 'Ready', status: 'True', lastTransitionTime: ago(600) }],
        },
      ];
      const pod = ['--namespace=kube-system', 'pod/kube-apiserver-cp-1', '--subresource=status'];
      await bench.lab.kubectl('patch', ...pod, '--type=json', '--patch', JSON.stringify(patch));
      return update(step('cp-1', 'kube-apiserver'), ONCE);
    }
    expect(await lookWith(0)).toMatchObject(unmet('without a restart'));
    expect(await lookWith(600)).toEqual(DONE);
  });
});

it.each(['kube-controller-manager', 'kube-scheduler'])('waits for the new pod of %s', async (component) => {
  const input = step('cp-1', component);
  expect(await update(input)).toEqual(DONE);
  const pod = await bench.lab.get('--namespace=kube-system', `pod/${component}-cp-1`);
  expect(pod.status.containerStatuses).toMatchObject([{ image: input.image, ready: true }]);
});

describe('a new scheduler', () => {
  const apiServer = () => bench.lab.get('--namespace=kube-system', 'pod/kube-apiserver-cp-1');
  const starts = () =>
    bench.lab
      .report()
      .timeline.filter(({ event, detail }) => event === 'component-started' && detail?.includes('kube-apiserver'))
      .length;

  it('restarts the API server, which is part of its step and no trouble', async () => {
    const old = (await apiServer()).metadata.annotations['talos.dev/config-file-version'];
    const input = step('cp-1', 'kube-scheduler', 'v1.34.2');
    const seen = [];
    await eventually('the step', async () => seen.push(await update(input, ONCE)) && seen.at(-1).kind === 'done');

    const { metadata, status } = await apiServer();
    expect(metadata.annotations['talos.dev/config-file-version']).not.toBe(old);
    expect(status.containerStatuses).toMatchObject([{ ready: true }]);
    expect(new Set(seen.flatMap(({ findings = [] }) => findings.map(({ reason }) => reason)))).toEqual(
      new Set(['ComponentNotReady']),
    );
  });

  it('is set with the API server in one edit, and one restart', async () => {
    const [sent, started] = [applies(), starts()];
    const scheduler = step('cp-1', 'kube-scheduler', 'v1.34.4');
    const both = { ...step('cp-1', 'kube-apiserver', 'v1.34.4'), scheduler: scheduler.image };
    expect(await update(both)).toEqual(DONE);
    expect(await update(scheduler, ONCE)).toEqual(DONE);
    expect([applies() - sent, starts() - started]).toEqual([1, 1]);
  });
});

it('does not blame a healthy etcd for a static pod that Talos has yet to write', async () => {
  const input = step('cp-1', 'kube-controller-manager', 'v1.34.5');
  await bench.act('applyComponent', input);
  const when = ({ request }) => request.type.startsWith('StaticPods.');
  onTestFinished(bench.lab.intercept({ method: 'State/Get', when, before: () => ({ code: 5, message: 'not found' }) }));
  const { findings } = await update(input, ONCE);
  expect(findings[0].message).toMatch(/: Talos has not yet written its static pod\.$/);
});

describe('a component that crashes', () => {
  it('is named with its log at once, and waited for if it then stays up', async () => {
    bench.lab.crashAtNextStart('cp-1', 'kube-apiserver', 'no route to etcd');
    const input = step('cp-1', 'kube-apiserver');
    expect(await untilUnmet(input, 'it has crashed')).toMatchObject(unmet('no route to etcd'));
    expect(await update(input)).toEqual(DONE);
  });

  it('blocks long before the timeout if it keeps on, and is looked at again', async () => {
    const mend = bench.lab.crashLoop('cp-1', 'kube-controller-manager', 'unknown flag: --gone');
    onTestFinished(mend);
    const input = step('cp-1', 'kube-controller-manager');
    const blocked = { ...unmet('unknown flag: --gone'), kind: 'blocked', recheck: true };
    expect(await update(input)).toMatchObject(blocked);

    // The kubelet removes a container's log when the next one dies.
    bench.lab.intercept({ method: 'Logs', times: 1, before: () => ({ code: 2, message: 'container not found' }) });
    expect(await update(input)).toMatchObject(blocked);
    mend();
    await expect.poll(() => update(input, ONCE)).toEqual(DONE);
  });
});

it('only sets the image of kube-proxy, whose DaemonSet waits for the manifest sync', async () => {
  const input = step('cp-1', 'kube-proxy');
  expect(await update(input, ONCE)).toEqual(DONE);
  expect(await bench.lab.machineConfig('cp-1')).toContain(input.image);
});

describe('a kubelet', () => {
  it('is applied once when the reply is lost, and done when its Node reports the version', async () => {
    const sent = applies();
    bench.lab.intercept({ method: 'ApplyConfiguration', times: 1, after: () => 'drop' });

    expect(await update(step('w-1', 'kubelet'))).toEqual(DONE);
    expect((await bench.lab.get('node/w-1')).status.nodeInfo.kubeletVersion).toBe('v1.34.3');
    expect(applies()).toBe(sent + 1);
  });

  it('is not set again when the reply is lost, and someone has put the old one back since', async () => {
    const patch = JSON.stringify({ machine: { kubelet: { image: step('w-2', 'kubelet', 'v1.33.4').image } } });
    const after = () =>
      bench.lab.talosctl('w-2', 'patch', 'machineconfig', '--mode=no-reboot', `--patch=${patch}`).then(() => 'drop');
    bench.lab.intercept({ method: 'ApplyConfiguration', times: 1, after });
    expect(await update(step('w-2', 'kubelet'))).toMatchObject({ findings: [{ reason: 'ConfigReverted' }] });
    await eventually(
      'the old kubelet',
      async () => (await bench.lab.get('node/w-2')).status.nodeInfo.kubeletVersion === 'v1.33.4',
    );
  });

  it('that does not start is not done, although its config already has the image', async () => {
    const input = step('w-2', 'kubelet', BROKEN);
    await bench.act('applyComponent', input);
    expect(await update(input, ONCE)).toMatchObject(unmet('its Node still reports v1.33.4'));
  });

  it('that crashes is named with its log', async () => {
    const mend = bench.lab.crashKubelet('w-1', 'unknown flag: --gone');
    const input = step('w-1', 'kubelet', 'v1.34.2');
    expect(await untilUnmet(input, 'it has crashed')).toMatchObject(unmet('unknown flag: --gone'));
    mend();
    expect(await update(input)).toEqual(DONE);
  });

  it('whose node has left is reported as removed', async () => {
    const input = step('w-3', 'kubelet');
    await bench.lab.removeNode('w-3');
    expect(await update(input)).toMatchObject({ value: 'removed' });
  });
});
