import { describe, expect, it } from 'vitest';
import type { Claim } from '../../../../src/domain/node/claim.js';
import { cluster, path, planFor } from './cluster.js';

const small = { cp: {}, w: {} };
const three = { 'cp-1': {}, 'cp-2': {}, 'cp-3': {} };
const claim: Claim = {
  format: 1,
  run: 'run',
  at: '2026-01-01T00:00:00Z',
  purpose: 'talos',
  image: 'ghcr.io/siderolabs/installer:v1.13.9',
  version: 'v1.13.9',
  bootId: 'boot',
  cordoned: true,
};

describe('the path', () => {
  it('takes Talos first, then Kubernetes, one minor at a time', () => {
    const old = cluster(small, { talos: 'v1.11.6', kubernetes: 'v1.32.4' });
    expect(path(planFor(old, { talos: 'v1.13.9', kubernetes: 'v1.34.3' }))).toEqual([
      'talos v1.12.11: cp w',
      'talos v1.13.9: cp w',
      'kubernetes v1.33.13: cp w',
      'kubernetes v1.34.3: cp w',
    ]);
  });

  it('puts a Kubernetes hop in between only where Talos needs it', () => {
    const old = cluster(small, { talos: 'v1.9.6', kubernetes: 'v1.28.3' });
    const { stages } = planFor(old, { talos: 'v1.13.9', kubernetes: 'v1.34.3' });
    expect(stages.map(({ to }) => to.replace(/\.\d+$/, '')).join(' ')).toBe(
      'v1.10 v1.29 v1.11 v1.30 v1.12 v1.31 v1.13 v1.32 v1.33 v1.34',
    );
  });

  it('passes through the patches that via names', () => {
    const old = cluster(small, { talos: 'v1.11.2' });
    const talos = { version: 'v1.13.9', via: ['v1.11.6', 'v1.12.6'] };
    expect(planFor(old, { talos }).stages.map(({ to }) => to)).toEqual(['v1.11.6', 'v1.12.6', 'v1.13.9']);
  });

  it('upgrades only the control planes when the workers are at the target', () => {
    const mixed = cluster({ ...three, w: { talos: 'v1.13.9' } });
    expect(path(planFor(mixed, { talos: 'v1.13.9' }))).toEqual(['talos v1.13.9: cp-1 cp-2 cp-3']);
  });

  it('has no stage when everything is at the target', () => {
    const plan = planFor(cluster(small), { talos: 'v1.12.6', kubernetes: 'v1.33.4' });
    expect(plan).toMatchObject({ stages: [], leftBehind: [], problems: [], warnings: [] });
  });

  it('rolls the nodes for a new schematic alone', () => {
    const schematic = 'b'.repeat(64);
    const observed = cluster({ cp: { system: { schematic } }, w: {} });
    const { stages } = planFor(observed, { talos: { version: 'v1.12.6', schematic } });
    expect(stages[0].nodes).toMatchObject([{ name: 'w', schematic }]);
  });

  it.each([
    [{ talos: 'v1.13.9', kubernetes: 'v1.34.9' }, []],
    [{ talos: 'v1.13.99' }, ['Talos v1.13.99']],
    [{ talos: 'v1.14.5' }, ['Talos v1.14.5']],
    [{ kubernetes: 'v1.34.10' }, ['Kubernetes v1.34.10']],
  ])('says which versions of %j are newer than its tables, and how old those are', (target, named) => {
    const { warnings } = planFor(cluster(small, { talos: 'v1.13.8' }), target);
    expect(warnings.filter(({ reason }) => reason === 'NewerThanTables').map(({ message }) => message)).toEqual(
      named.map((version) => expect.stringMatching(new RegExp(`^${version} is newer .* August 2026`))),
    );
  });

  it.each([
    ['v1.13.5', 'v1.13.5-k7.2.0', []],
    ['v1.13.5-k7.2.0', 'v1.13.5-k7.1.0', []],
    ['v1.13.5-12-gabc1234', 'v1.13.5', []],
    ['v1.13.6', 'v1.13.5-k7.2.0', ['Downgrade']],
    ['v1.13.0', 'v1.13.0-rc.0', ['Downgrade']],
  ])('takes a node on %s to a pin of %s with the problems %j', (talos, pin, reasons) => {
    const annotations = { 'talos-belay/image': `registry.example/me/board:${pin}` };
    const plan = planFor(cluster({ cp: { annotations } }, { talos }), { talos: 'v1.13.6' });
    expect(plan.problems.map(({ reason }) => reason)).toEqual(reasons);
    expect(plan.stages[0].nodes).toMatchObject([{ image: `registry.example/me/board:${pin}` }]);
  });

  it('shows the old and the new schematic, and what the change replaces', () => {
    const [old, wanted] = ['a'.repeat(64), 'b'.repeat(64)];
    const observed = cluster(small, { system: { schematic: old, extensions: ['zfs'] } });
    expect(planFor(observed, { talos: { version: 'v1.13.9', schematic: wanted } }).warnings).toEqual([
      {
        reason: 'SchematicChanges',
        message: `The schematic of cp, w changes from ${old} to ${wanted}. What the new one holds replaces the extensions zfs.`,
      },
    ]);
    expect(planFor(observed, { talos: { version: 'v1.13.9', schematic: old } }).warnings).toEqual([]);
  });

  it.each([
    ['without-disk', 'metal', 'v1.14.0', ['InstallConfigInvalid']],
    ['absent', 'metal', 'v1.13.9', ['InstallConfigInvalid']],
    ['absent', 'metal', 'v1.14.0', []],
    ['without-disk', 'aws', 'v1.13.9', []],
  ])('judges an install section that is %s on %s, for %s', (installSection, platform, talos, reasons) => {
    const observed = cluster({ cp: { system: { installSection, platform } } }, { talos: 'v1.13.8' });
    expect(planFor(observed, { talos }).problems.map(({ reason }) => reason)).toEqual(reasons);
  });

  it('refuses to guess at a fact that a node keeps back, and waits for a node that is merely down', () => {
    const unread = { reason: 'FactUnreadable', message: 'Belay cannot read the platform of w.' };
    const problemsWith = (w) => planFor(cluster({ cp: {}, w }), { talos: 'v1.13.9' }).problems;
    expect(problemsWith({ down: true, unread })).toEqual([{ ...unread, node: 'w' }]);
    expect(problemsWith({ down: true })).toEqual([]);
  });

  it('takes a control plane that is not ready before those that are, though it leads etcd', () => {
    const readiness = { stage: 'running', unmet: ['services: kubelet not healthy'] };
    const observed = { ...cluster({ 'cp-1': {}, 'cp-2': {}, 'cp-3': { system: { readiness } } }), etcdLeader: 'cp-3' };
    expect(path(planFor(observed, { talos: 'v1.13.9' }))).toEqual(['talos v1.13.9: cp-3 cp-1 cp-2']);
  });

  it('extends the pattern of the table to minors that it does not know, and says so', () => {
    const plan = planFor(cluster(small, { talos: 'v1.13.9', kubernetes: 'v1.36.3' }), {
      talos: 'v1.16.2',
      kubernetes: 'v1.39.1',
    });
    expect(plan.stages.map(({ to }) => to)).toEqual(['v1.14.0', 'v1.15.0', 'v1.16.2', 'v1.37.0', 'v1.38.0', 'v1.39.1']);
    const about = (reason: string) => plan.warnings.filter((warning) => warning.reason === reason);
    expect(about('UnknownPatch')).toHaveLength(4);
    expect(about('UnknownMinor')).toMatchObject([
      { message: expect.stringContaining('Talos 1.16') },
      { message: expect.stringContaining('Kubernetes 1.39') },
    ]);
  });
});

describe('refusals', () => {
  const current = cluster(small, { talos: 'v1.13.9', kubernetes: 'v1.34.3' });

  it('refuses Kubernetes 1.37 on Talos 1.13, unless the same request gets to 1.14', () => {
    expect(planFor(current, { kubernetes: 'v1.37.0' }).problems[0].message).toContain('needs Talos 1.14 or newer');
    expect(planFor(current, { talos: 'v1.14.0', kubernetes: 'v1.37.0' }).problems).toEqual([]);
  });

  it('names the Kubernetes version to ask for when Talos needs one', () => {
    const { problems } = planFor(cluster(small, { talos: 'v1.11.6', kubernetes: 'v1.29.7' }), { talos: 'v1.13.9' });
    expect(problems).toMatchObject([{ message: expect.stringContaining('Ask for kubernetes v1.31.14') }]);
  });

  it.each([{ talos: 'v1.12.6' }, { kubernetes: 'v1.34.1' }])('downgrades to %j only when allowed', (target) => {
    expect(planFor(current, target).problems).toMatchObject([{ reason: 'Downgrade' }]);
    expect(planFor(current, { ...target, allow: ['downgrade'] })).toMatchObject({ problems: [], stages: [{}] });
  });

  it.each([
    [{ kubernetes: 'v1.33.4' }, 'Downgrade'],
    [{ talos: 'v1.10.9' }, 'KubernetesTooNew'],
    [{ talos: 'v1.8.4' }, 'UnsupportedVersion'],
    [{ talos: 'v1.139.0' }, 'UnsupportedVersion'],
  ])('refuses %j whatever is allowed', (target, reason) => {
    expect(planFor(current, { ...target, allow: ['downgrade'] }).problems[0]).toMatchObject({ reason });
  });

  it('counts a node that is being installed as at its new version', () => {
    const sent = { ...claim, sent: { at: claim.at, api: 'legacy' } } as const;
    const { problems } = planFor(cluster({ cp: {}, w: { claim: sent } }), { talos: 'v1.12.9' });
    expect(problems).toMatchObject([{ reason: 'Downgrade', node: 'w' }]);
  });

  it('reboots one of two control planes only with consent', () => {
    const two = cluster({ 'cp-1': {}, 'cp-2': {} });
    expect(planFor(two, { talos: 'v1.13.9' }).problems).toMatchObject([{ reason: 'QuorumLoss' }]);
    expect(planFor(two, { talos: 'v1.13.9', allow: ['quorum-loss'] }).problems).toEqual([]);
    expect(planFor(two, { kubernetes: 'v1.34.3' }).problems).toEqual([]);
  });

  it('keeps the kubelet of an unselected node within the skew policy', () => {
    const observed = cluster({ cp: {}, w: { kubelet: 'v1.30.5', labels: { gpu: '' } } });
    const { problems } = planFor(observed, { kubernetes: 'v1.34.3', nodes: { selector: '!gpu' } });
    expect(problems).toMatchObject([{ reason: 'VersionSkew', node: 'w' }]);
  });

  it('reports the problems of all nodes at once, each by name', () => {
    const observed = cluster({
      cp: { system: { extensions: ['zfs'] } },
      'w-1': { talos: 'v1.14.0' },
      'w-2': { annotations: { 'talos-belay/version': 'latest' } },
    });
    const { problems } = planFor(observed, { talos: 'v1.13.9' });
    expect(problems.map(({ node, reason }) => `${node} ${reason}`).sort()).toEqual([
      'cp InstallerUnknown',
      'w-1 Downgrade',
      'w-2 InvalidAnnotation',
    ]);
    expect(planFor(observed, { talos: 'v1.13.9' }, { skipped: ['cp', 'w-1', 'w-2'] }).problems).toEqual([]);
  });
});

describe('the order', () => {
  const nodes = { ...three, 'w-10': {}, 'w-2': {}, 'w-1': {} };

  it("ends each group with etcd's leader and the worker's host", () => {
    const observed = { ...cluster(nodes), etcdLeader: 'cp-1', hostNode: 'w-1' };
    expect(path(planFor(observed, { talos: 'v1.13.9' }))).toEqual(['talos v1.13.9: cp-2 cp-3 cp-1 w-2 w-10 w-1']);
  });

  it('starts each group with a claimed node', () => {
    const observed = { ...cluster({ ...nodes, 'cp-3': { claim }, 'w-10': { claim } }), etcdLeader: 'cp-3' };
    expect(path(planFor(observed, { talos: 'v1.13.9' }))).toEqual(['talos v1.13.9: cp-3 cp-1 cp-2 w-10 w-1 w-2']);
  });

  it('puts workers first in Talos stages only', () => {
    const plan = planFor(cluster(small), {
      talos: 'v1.13.9',
      kubernetes: 'v1.34.3',
      nodes: { order: 'workers-first' },
    });
    expect(path(plan)).toEqual(['talos v1.13.9: w cp', 'kubernetes v1.34.3: cp w']);
  });
});

describe('nodes that stay behind', () => {
  const both = { talos: 'v1.13.9', kubernetes: 'v1.34.3' };

  it.each([
    ['NotSelected', { labels: { gpu: '' } }, {}],
    ['Held', { annotations: { 'talos-belay/hold': 'true' } }, {}],
    ['Skipped', {}, { skipped: ['w'] }],
    ['JoinedLate', { createdAt: '2026-03-01T00:00:00Z' }, { joinedBy: '2026-02-01T00:00:00.000Z' }],
  ])('names a node that is %s', (reason, w, limits) => {
    const plan = planFor(cluster({ cp: {}, w }), { ...both, nodes: { selector: '!gpu' } }, limits);
    expect(path(plan)).toEqual(['talos v1.13.9: cp', 'kubernetes v1.34.3: cp']);
    expect(plan).toMatchObject({ leftBehind: ['w'], problems: [], warnings: [{ reason, node: 'w' }] });
  });

  it("moves a skipped control plane's components, but not its kubelet", () => {
    const [hop] = planFor(cluster(small), { kubernetes: 'v1.34.3' }, { skipped: ['cp'] }).stages;
    expect(hop.nodes[0]).toMatchObject({ images: { 'kube-apiserver': 'registry.k8s.io/kube-apiserver:v1.34.3' } });
    expect(hop.nodes[0]).not.toHaveProperty('images.kubelet');
    expect(hop.nodes[0].previous).toBe('registry.k8s.io/kube-apiserver:v1.33.4');
  });

  it('leaves out a hop that a skipped node could not follow', () => {
    const observed = cluster({ cp: {}, w: { talos: 'v1.11.6' } });
    const plan = planFor(observed, { talos: 'v1.13.9', kubernetes: 'v1.35.4' }, { skipped: ['w'] });
    expect(path(plan)).toEqual(['talos v1.13.9: cp', 'kubernetes v1.34.9: cp']);
    expect(plan).toMatchObject({ problems: [], leftBehind: ['cp', 'w'] });
    expect(plan.warnings[0]).toMatchObject({ reason: 'HopLeftOut', node: 'w' });
  });

  it('starts no hop while a skipped node is in the middle of its Talos upgrade', () => {
    const claim = { purpose: 'talos', sent: { api: 'lifecycle' } };
    const plan = planFor(cluster({ cp: {}, w: { down: true, claim } }), both, { skipped: ['w'] });
    expect(path(plan)).toEqual(['talos v1.13.9: cp']);
    expect(plan).toMatchObject({ problems: [], leftBehind: ['w', 'cp'] });
    expect(plan.warnings[0]).toMatchObject({ reason: 'HopLeftOut', node: 'w' });
  });

  it('touches no other control plane while a skipped one is down', () => {
    const plan = planFor(cluster({ ...three, 'cp-2': { down: true }, w: {} }), both, { skipped: ['cp-2'] });
    expect(path(plan)).toEqual(['talos v1.13.9: w']);
    expect(plan.problems).toEqual([]);
    expect(plan.warnings.map(({ reason }) => reason)).toEqual(['HopLeftOut', 'Skipped', 'ControlPlaneLost']);
  });

  it.each(['talos-belay/version', 'tuppr.home-operations.com/version'])('honours %s', (annotation) => {
    const plan = planFor(cluster({ cp: {}, w: { annotations: { [annotation]: '1.13.2' } } }), { talos: 'v1.13.9' });
    expect(plan.stages).toMatchObject([{ to: 'v1.13.9', nodes: [{ version: 'v1.13.9' }, { version: 'v1.13.2' }] }]);
    expect(plan).toMatchObject({ leftBehind: ['w'], warnings: [{ reason: 'Pinned' }] });
  });

  it('plans a machine that has two Nodes once', () => {
    const plan = planFor(cluster({ cp: {}, old: { down: true, answersAs: 'new' }, new: {} }), { talos: 'v1.13.9' });
    expect(path(plan)).toEqual(['talos v1.13.9: cp new']);
    expect(plan.warnings).toMatchObject([{ reason: 'NodeRenamed', node: 'old' }]);
  });
});

describe('nodes that cannot be read', () => {
  it('plans a dead worker from its Node, and guesses no installer', () => {
    const plan = planFor(cluster({ cp: {}, w: { down: true } }), { talos: 'v1.13.9', kubernetes: 'v1.34.3' });
    expect(plan.problems).toEqual([]);
    expect(plan.stages[0].nodes[1]).toEqual({ name: 'w', role: 'worker', address: 'w.test', version: 'v1.13.9' });
    expect(plan.stages[1].nodes[1]).toMatchObject({ name: 'w', unread: true });
  });

  it('takes a control plane for done only when its Node and mirror pods prove it', () => {
    const target = { talos: 'v1.12.6', kubernetes: 'v1.33.4' };
    expect(path(planFor(cluster({ ...three, 'cp-2': { down: true } }), target))).toEqual([]);
    const unproven = cluster({ ...three, 'cp-2': { down: true, pods: {} } });
    expect(path(planFor(unproven, target))).toEqual(['kubernetes v1.33.4: cp-2']);
  });
});
