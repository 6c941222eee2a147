import { defineActivity } from '../../src/activities/activity.js';
import { budgetActivities } from '../../src/activities/cluster/budget.js';
import { summarisePlan } from '../../src/activities/cluster/planning.js';
import { fleetActivities } from '../../src/activities/fleet.js';
import { readingActivities } from '../../src/activities/reading.js';
import { searchAttributeActivities } from '../../src/activities/status/search-attribute.js';
import type { Activities } from '../../src/api/activities.js';
import { Trouble } from '../../src/api/finding.js';
import { blocked, blockedUntilFixed, done, type Outcome, type PollOptions } from '../../src/api/outcome.js';
import { refOf } from '../../src/api/plan.js';
import { judgeBoot } from '../../src/domain/node/boot.js';
import { CLAIM_ANNOTATION } from '../../src/domain/node/claim.js';
import {
  claimToInstall,
  failing,
  mayStandDown,
  newClaim,
  runsAsPlanned,
  servesFor,
  standsInTheWay,
  unansweredFailure,
} from '../../src/domain/node/claim-rules.js';
import { plan } from '../../src/domain/planner/plan.js';
import type { FakeCluster, FakeNode } from './fake-cluster.js';

interface Scene {
  cluster: FakeCluster;
  call: PollOptions;
}

/**
 * Every activity of `cluster-upgrade`, acting on clusters in memory. The reading of requests, the planner, the budget,
 * the rules of claims and boots, and the way that an activity polls and heartbeats are the real ones.
 * Clusters may be added to the map at any time.
 */
export function fakeActivities(clusters: Map<string, FakeCluster>): Activities {
  const open = (name: string) => {
    const cluster = clusters.get(name);
    if (cluster) return cluster;
    throw new Trouble('invalid', { reason: 'UnknownCluster', message: `The talosconfig has no context ${name}.` });
  };

  /** An activity whose step is `verb`, followed by the name of its node if it has one. */
  const step = (verb: string | ((input) => string), act: (scene: Scene, node: FakeNode, input) => Outcome<unknown>) =>
    defineActivity({ open }, async ({ cluster, call }, input) => {
      const name = input?.node?.name ?? input?.name;
      const node = cluster.nodes.find((candidate) => candidate.name === name);
      if (name && !node)
        return blocked({ reason: 'NodeRemoved', message: `${name} has left the cluster.`, node: name });
      const label = typeof verb === 'string' ? [verb, name].filter(Boolean).join(' ') : verb(input);
      return cluster.attempt(label, call) ?? act({ cluster, call }, node, input);
    });
  const componentStep = ({ component, node }) => `${component} ${node.name}`;
  const hookStep = ({ phase, hook, node }) => [phase, hook.name, node].filter(Boolean).join(' ');
  const hooksRun = new Set<string>();

  return {
    ...fleetActivities(),
    ...searchAttributeActivities(),
    ...readingActivities(),
    awaitRoom: budgetActivities({
      open: (name: string) => ({
        nodes: { all: () => watched(open(name)) },
        roles: { controlPlanes: () => open(name).nodes.filter(({ role }) => role === 'controlplane') },
      }),
    }).awaitRoom,
    planUpgrade: step(
      ({ scope }) => (scope === 'path' ? 'plan' : 'check'),
      ({ cluster }, _, input) => done(brief(cluster, input)),
    ),

    takeLock: step('lock', ({ cluster, call }) => {
      if (cluster.lock === 'foreign') return blockedUntilFixed({ reason: 'Locked', message: 'The cluster is locked.' });
      if (cluster.lock !== call.run) cluster.record('lock');
      cluster.lock = call.run;
      return done();
    }),
    releaseLock: step('unlock', ({ cluster, call }) => {
      if (cluster.lock !== call.run) return done();
      cluster.lock = undefined;
      cluster.record('unlock');
      return done();
    }),

    pullImages: step('pull', ({ cluster, call }, _, { pulls, ahead }) => {
      const slow = cluster.nodes.filter(({ pullsSlowly }) => pullsSlowly).map(({ name }) => name);
      const names = pulls.map(({ node }) => node.name).filter((name) => !(ahead && slow.includes(name)));
      const steps = names.map((name) => `${slow.includes(name) ? 'slow pull' : 'pull'} ${name}`);
      return steps.map((pull) => cluster.attempt(pull, call)).find(Boolean) ?? done(names);
    }),
    prepareNode: step('prepare', (_, node, step) =>
      done(!standsInTheWay(node.claim, step.image) && runsAsPlanned(bootOf(node), step) ? 'ready' : 'changed'),
    ),
    reachNode: step('reach', () => done()),
    awaitCover: step('etcd', () => done()),
    awaitVolumes: step('volumes', () => done()),
    drainNode: step('cordon', drain),
    installNode: step('install', install),
    rebootNode: step('reboot', reboot),
    verifyNode: step('verify', verify),

    commitClaim: step('commit', (scene, { claim }) => {
      requireLock(scene);
      if (claim) claim.sent ??= { at: new Date().toISOString(), api: 'config' };
      return done();
    }),
    standDown: step('uncordon', (scene, node) => {
      if (mayStandDown(node.claim)) release(scene, node, 'uncordon');
      return done();
    }),
    releaseNode: step('release', (scene, node, { image }) => {
      if (node.claim?.image === image) release(scene, node, 'release');
      return done([]);
    }),
    awaitRetry: step('retry', (scene, node) => {
      const failed = unansweredFailure(node.claim, scene.call.retried);
      if (failed) return blocked({ ...failed, node: node.name });
      if (node.claim?.failed) release(scene, node, 'retry');
      return done();
    }),
    sweepClaims: step('sweep', (scene) => {
      const { nodes } = scene.cluster;
      for (const node of nodes) if (mayStandDown(node.claim)) release(scene, node, 'uncordon');
      const left = nodes.filter(({ claim }) => claim);
      return done(left.map(({ name }) => ({ reason: 'LeftInCluster', message: `${name} is claimed.`, node: name })));
    }),

    applyComponent: step((input) => `configure ${componentStep(input)}`, configure),
    verifyComponent: step(componentStep, () => done()),
    syncManifests: step('manifests', (scene, _, { version }) => {
      requireLock(scene);
      if (scene.cluster.proxy !== version) scene.cluster.record('manifests');
      scene.cluster.proxy = version;
      return done([]);
    }),

    checkHealth: step('health', ({ cluster }) => {
      if (cluster.effects.at(-1) !== 'health') cluster.record('health');
      return done();
    }),
    runHook: step(hookStep, ({ cluster, call }, _, input) => {
      const id = `${call.run} ${input.key} ${hookStep(input)}`;
      if (!hooksRun.has(id)) cluster.record(hookStep(input));
      hooksRun.add(id);
      return done();
    }),
    snapshotEtcd: step('snapshot', ({ cluster }) => {
      cluster.record('snapshot');
      return done();
    }),
    async holdSilences(call, { leaseMs }) {
      open(call.cluster).leases.push(leaseMs);
      return open(call.cluster).attempt('silence', call)?.findings ?? [];
    },
    async notify(call, event) {
      clusters.get(call.cluster)?.notifications.push(event);
      return clusters.get(call.cluster)?.attempt('notify', call)?.findings ?? [];
    },
  };
}

function brief(cluster: FakeCluster, question) {
  const observation = cluster.observe();
  const claims = observation.nodes.flatMap((node) => (node.claim ? [{ node: refOf(node), claim: node.claim }] : []));
  return summarisePlan({ plan: plan(observation, question.request, question.limits), claims }, question);
}

function watched({ nodes }: FakeCluster) {
  return nodes.map((node) => ({ ...node, annotations: node.claim ? { [CLAIM_ANNOTATION]: '' } : {} }));
}

function bootOf({ name, boots, talos }: FakeNode) {
  return {
    id: `${boots}`,
    version: talos,
    schematic: undefined,
    nodename: name,
    stage: 'running',
    ready: true,
    unmet: [],
  };
}

function requireLock({ cluster, call }: Scene): void {
  if (cluster.lock !== call.run) throw new Trouble('invalid', { reason: 'LockLost', message: 'The lock is lost.' });
}

function drain(scene: Scene, node: FakeNode, { to, drain: options }) {
  const { cluster, call } = scene;
  if (!servesFor(node.claim, to)) {
    requireLock(scene);
    node.claim = newClaim(to, { ...node, bootId: bootOf(node).id }, { run: call.run, cordon: options !== undefined });
    node.cordoned ||= node.claim.cordoned;
    cluster.record(`${node.claim.cordoned ? 'cordon' : 'claim'} ${node.name}`);
  }
  const down = cluster.nodes.filter(({ role, ready }) => role === 'worker' && !ready).map(({ name }) => name);
  return cluster.attempt(`drain ${node.name}`, call) ?? done({ volumes: node.hasVolumes ?? false, down });
}

function install(scene: Scene, node: FakeNode) {
  const claim = claimToInstall(node.claim);
  if (typeof claim === 'object' && !claim.sent) {
    requireLock(scene);
    claim.sent = { at: new Date().toISOString(), api: 'lifecycle' };
    if (node.fault === 'install-fails') fail(node, 'InstallFailed');
    else claim.installed = 'yes';
    scene.cluster.record(`install ${node.name}`);
  }
  return done(claimToInstall(node.claim));
}

function reboot(scene: Scene, node: FakeNode, { claim }) {
  if (bootOf(node).id !== claim.bootId) return done();
  requireLock(scene);
  Object.assign(node, { boots: node.boots + 1, ready: true }, node.fault !== 'rollback' && { talos: claim.version });
  scene.cluster.record(`reboot ${node.name}`);
  return done();
}

function verify(_: Scene, node: FakeNode, { claim }) {
  if (judgeBoot(bootOf(node), { ...claim, schematic: undefined }, true).kind === 'upgraded') return done('verified');
  fail(node, 'RolledBack');
  return done('failed');
}

function fail(node: FakeNode, reason: 'InstallFailed' | 'RolledBack'): void {
  if (node.claim?.cordoned) node.cordoned = false;
  Object.assign(node.claim ?? {}, failing({ reason, message: `${node.name}: ${reason}.` }));
  node.fault = undefined;
}

function release(scene: Scene, node: FakeNode, verb: string): void {
  requireLock(scene);
  if (node.claim?.cordoned) node.cordoned = false;
  node.claim = undefined;
  scene.cluster.record(`${verb} ${node.name}`);
}

function configure(scene: Scene, node: FakeNode, { component, image }) {
  if (node.images[component] === image) return done();
  requireLock(scene);
  node.images[component] = image;
  if (component === 'kubelet') node.kubelet = image.slice(image.lastIndexOf(':') + 1);
  scene.cluster.record(`${component} ${node.name}`);
  return done();
}
