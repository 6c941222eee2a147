import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import type { RequestInput } from '../../../src/domain/request/request.js';
import { Clusters } from '../../../src/operations/clusters.js';
import { makePlan } from '../../../src/operations/plan.js';
import { belay } from '../../support/belay.js';
import { built } from '../../support/build.js';
import { eventually, startTestLab, type TestLab } from '../../support/lab.js';
import { request } from '../../unit/domain/planner/cluster.js';

const schematic = 'a'.repeat(64);
const stock = { machine: { install: { image: 'ghcr.io/siderolabs/installer:v1.9.0' } } };
const gated = { machine: { kubelet: { extraConfig: { featureGates: { PodDisruptionConditions: true } } } } };
// Kubernetes 1.34 drops this API, which 1.33 serves only when it is asked to.
const BETA = 'admissionregistration.k8s.io/v1beta1';
const serving = { cluster: { apiServer: { extraArgs: { 'runtime-config': `${BETA}=true` } } } };
let lab: TestLab;
let clusters: Clusters;

beforeAll(async () => {
  await built('cli/main.js');
  lab = await startTestLab({
    nodes: [
      { name: 'cp', role: 'controlplane', configPatch: serving },
      { name: 'stale', role: 'worker', schematic, platform: 'nocloud', configPatch: stock },
      { name: 'signed', role: 'worker', schematic, secureBoot: true, configPatch: gated },
    ],
  });
  clusters = new Clusters({ talosconfig: lab.talosconfig, trustRequests: true });
  await lab.deploy({ name: 'pg', replicas: 1, budget: { minAvailable: 1 }, node: 'stale' });
});

afterAll(async () => {
  await clusters?.close();
  await lab?.close();
});

const belayPlan = (args: string[], input?: string) => belay(['plan', ...args], { env: lab.env, input });

async function planNow(input: RequestInput) {
  return (await makePlan(await clusters.open('lab'), {}, request(input), { skipped: [] }, 'full')).plan;
}

describe('belay plan', () => {
  it("shows each node's own installer, and changes nothing", async () => {
    const events = lab.report().timeline.length;
    const result = await belayPlan(['--talos=v1.13.9', '-o', 'json']);

    expect(result.code).toBe(0);
    expect(result.json().stages[0].nodes.map(({ image }) => image)).toEqual([
      'ghcr.io/siderolabs/installer:v1.13.9',
      `factory.talos.dev/metal-installer-secureboot/${schematic}:v1.13.9`,
      `factory.talos.dev/nocloud-installer/${schematic}:v1.13.9`,
    ]);
    expect(lab.report().timeline).toHaveLength(events);
  });

  it('exits with 2 and names node, component and gate when the target has removed one', async () => {
    const { code, stdout } = await belayPlan(['-f', '-', '-o', 'markdown'], 'kubernetes: v1.34.3');
    expect(code).toBe(2);
    expect(stdout).toContain('kubelet on signed is given the feature gate PodDisruptionConditions');
  });

  it("plans from tuppr's files as they are, with Belay's and tuppr's annotations on the Nodes", async () => {
    const annotate = (node: string, annotation: string) => lab.kubectl('annotate', 'node', node, annotation);
    await annotate('stale', 'tuppr.home-operations.com/version=v1.13.5');
    await annotate('signed', 'talos-belay/image=registry.example/signed');
    const upgrade = {
      apiVersion: 'tuppr.home-operations.com/v1alpha1',
      kind: 'TalosUpgrade',
      metadata: { name: 'talos' },
      spec: { talos: { version: 'v1.13.9' } },
    };
    const result = await belayPlan(
      ['-f', '-', '-o', 'json'],
      `${JSON.stringify(upgrade)}\n---\nallow: [node-annotations]`,
    );
    await annotate('stale', 'tuppr.home-operations.com/version-');
    await annotate('signed', 'talos-belay/image-');

    expect(result.json().stages.flatMap(({ nodes }) => nodes.map(({ image }) => image))).toEqual([
      'ghcr.io/siderolabs/installer:v1.13.9',
      'registry.example/signed:v1.13.9',
      `factory.talos.dev/nocloud-installer/${schematic}:v1.13.5`,
    ]);
  });

  it('says when the cluster is up to date', async () => {
    const { code, stdout } = await belayPlan(['--talos=v1.12.6', '--kubernetes=v1.33.4']);
    expect({ code, last: stdout.trim().split('\n').at(-1) }).toEqual({ code: 0, last: 'Up to date. Nothing to do.' });
  });
});

describe('preflight', () => {
  it('warns of a closed budget and a pod with nowhere to go, and refuses nothing', async () => {
    expect(await planNow({ talos: 'v1.13.9' })).toMatchObject({
      problems: [],
      warnings: [
        { reason: 'DisruptionBudget', node: 'stale', message: expect.stringContaining('default/pg allows 0') },
        { reason: 'NowhereToGo', node: 'stale' },
      ],
    });
  });

  it('shows a health check that does not pass', async () => {
    const healthChecks = [
      { apiVersion: 'apps/v1', kind: 'Deployment', namespace: 'default', name: 'pg', expr: 'status.replicas > 5' },
    ];
    const { warnings } = await planNow({ talos: 'v1.12.6', healthChecks });
    expect(warnings).toMatchObject([{ message: expect.stringContaining('default/pg') }]);
  });

  it('makes every check of a Kubernetes hop against the real API server', async () => {
    const plan = await planNow({ kubernetes: 'v1.34.3', nodes: { selector: 'kubernetes.io/hostname!=signed' } });
    expect(plan).toMatchObject({ problems: [], warnings: [{ reason: 'NotSelected' }], leftBehind: ['signed'] });
  });

  it('warns of an API that a client has called and the target drops', async () => {
    await lab.kubectl('get', '--raw', `/apis/${BETA}/validatingadmissionpolicies`);
    const { warnings } = await planNow({ kubernetes: 'v1.34.3' });
    expect(warnings).toContainEqual(
      expect.objectContaining({ reason: 'DeprecatedApiInUse', message: expect.stringContaining(BETA) }),
    );
  });

  it('lists an object that the manifest sync would change back, unless the sync is off', async () => {
    await lab.kubectl('-n', 'kube-system', 'set', 'image', 'deployment/coredns', 'coredns=registry.example/coredns:9');
    const mentions = async (sync: boolean) => {
      const { warnings } = await planNow({ kubernetes: { version: 'v1.33.5', manifests: { sync } } });
      return warnings.filter(({ message }) => message.includes('coredns'));
    };
    expect(await mentions(true)).toHaveLength(1);
    expect(await mentions(false)).toEqual([]);
  });

  it('warns of a staged config', async () => {
    const patch = JSON.stringify({ machine: { nodeLabels: { staged: 'yes' } } });
    await lab.talosctl('signed', 'patch', 'machineconfig', '--mode=staged', '--patch', patch);
    const { warnings } = await planNow({ talos: 'v1.13.9' });
    expect(warnings).toContainEqual(expect.objectContaining({ reason: 'ConfigPending', node: 'signed' }));
  });

  it('reports a dead worker and its guarded pods, and still plans', async () => {
    await lab.stopNode('stale');
    const plan = await eventually('the Node to be NotReady', async () => {
      const now = await planNow({ talos: 'v1.13.9' });
      return now.warnings.some(({ message }) => message.includes('stale is not Ready and holds default/pg')) && now;
    });
    expect(plan.problems).toEqual([]);
    expect(plan.warnings).toContainEqual(expect.objectContaining({ reason: 'Unreachable', node: 'stale' }));
    expect(plan.stages[0].nodes.find(({ name }) => name === 'stale')).not.toHaveProperty('image');
  });

  it('exits with 1 when the cluster cannot be reached', async () => {
    await lab.stopNode('cp');
    const { code, stdout, stderr } = await belayPlan(['--talos=v1.13.9', '-o', 'json']);
    expect({ code, stdout }).toEqual({ code: 1, stdout: '' });
    expect(stderr).toMatch(/^error: Cannot reach/);
  });
});
