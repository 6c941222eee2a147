import { expect, it } from 'vitest';
import { parse, parseAllDocuments } from 'yaml';
import { startEnvironment } from '../../support/environment.js';
import { nodes, startTestLab, type TestLab } from '../../support/lab.js';

const TWIN = { talos: 'v1.12.6', kubernetes: 'v1.33.4', nodes: nodes(2, 1) };
const TARGET = 'v1.34.3';

it('leaves the same machine configs and manifests as talosctl upgrade-k8s', { timeout: 600_000 }, async () => {
  const byTalosctl = await stateAfterTalosctl();

  await using testEnv = await startEnvironment(TWIN);
  await drift(testEnv.lab);
  const before = await stateOf(testEnv.lab);
  expect(await testEnv.upgrade({ kubernetes: TARGET })).toBe('upgraded');
  const byBelay = await stateOf(testEnv.lab);

  expect(byBelay).toEqual(byTalosctl);
  expect(byBelay.configs).not.toEqual(before.configs);
  expect(byBelay.objects).not.toEqual(before.objects);
  expect(await testEnv.traces()).toEqual([]);
});

async function stateAfterTalosctl() {
  await using lab = await startTestLab(TWIN);
  await drift(lab);
  await lab.talosctl('cp-1', 'upgrade-k8s', '--to', TARGET);
  return await stateOf(lab);
}

/** Edits by hand, so that the sync has more to do than kube-proxy. */
async function drift(lab: TestLab) {
  await lab.kubectl('--namespace=kube-system', 'patch', 'configmap/coredns', '--patch={"data":{"extra":"by hand"}}');
  await lab.kubectl('--namespace=kube-system', 'set', 'image', 'deployment/coredns', 'coredns=r.example/coredns:v1');
}

async function stateOf(lab: TestLab) {
  const configs = {};
  for (const { name } of lab.report().nodes) {
    configs[name] = parse(await lab.machineConfig(name));
    // talosctl encodes a config anew, which spells out these empty defaults.
    configs[name].cluster.discovery.registries ??= { kubernetes: {}, service: {} };
  }

  const rendered = parseAllDocuments(await lab.talosctl('cp-1', 'get', 'manifests', '--output=yaml'));
  const manifests = rendered.flatMap((document) => document.toJS().spec);
  const objects = [];
  for (const { kind, metadata } of manifests) {
    const live = await lab.get(`--namespace=${metadata.namespace ?? 'default'}`, `${kind}/${metadata.name}`);
    const { name, labels, annotations = {} } = live.metadata;
    // The Deployment's controller numbers revisions in its own time.
    delete annotations['deployment.kubernetes.io/revision'];
    objects.push({ ...live, metadata: { name, labels, annotations }, status: undefined });
  }
  return withoutIdentity(lab, { configs, manifests, objects });
}

/** Each lab has its own keys, tokens and addresses. */
function withoutIdentity(lab: TestLab, state: object) {
  const identity = /^(crt|key|token|id|secret|secretboxEncryptionSecret|token-id|token-secret)$/;
  const text = JSON.stringify(state, (key, value) => (identity.test(key) && value?.length > 0 ? '<own>' : value));
  const network = new URL(lab.server).hostname.replace(/\d+$/, '');
  return JSON.parse(text.replaceAll(network, '<network>').replace(/bootstrap-token-\w+/g, 'bootstrap-token-<own>'));
}
