import { describe, expect, it } from 'vitest';
import {
  describeDifferences,
  differences,
  idOf,
  inApplyOrder,
  inventoryKey,
  parseInventoryKey,
} from '../../../src/domain/manifests/diff.js';
import {
  describeRejection,
  grantsAccessTo,
  isAboutImmutableFields,
  objectionToRecreating,
} from '../../../src/domain/manifests/rejection.js';
import { unmetRollout } from '../../../src/domain/manifests/rollout.js';

const RBAC = 'rbac.authorization.k8s.io/v1';

function object(apiVersion: string, kind: string, body = {}, metadata = {}) {
  return { apiVersion, kind, metadata: { name: 'dns', namespace: 'kube-system', ...metadata }, ...body };
}

function invalid(...messages: string[]) {
  const causes = messages.map((message) => ({ field: 'spec.x', message }));
  return { code: 422, reason: 'Invalid', message: messages.join(), causes };
}

describe('the inventory', () => {
  it.each([
    ['kube-system_dns_apps_DaemonSet', object('apps/v1', 'DaemonSet')],
    ['kube-system_dns__ConfigMap', object('v1', 'ConfigMap')],
    [
      '_system__coredns_rbac.authorization.k8s.io_ClusterRole',
      object(RBAC, 'ClusterRole', {}, { name: 'system:coredns', namespace: undefined }),
    ],
  ])('writes and reads %s as Talos does', (key, listed) => {
    expect(inventoryKey(idOf(listed))).toBe(key);
    expect(parseInventoryKey(key)).toEqual(idOf(listed));
  });

  it('makes nothing of a key in another format', () => {
    expect(parseInventoryKey('kube-system_dns')).toBeUndefined();
  });
});

it('applies what others depend on first, and webhooks last', () => {
  const order = ['Namespace', 'PriorityClass', 'Secret', 'RoleBinding', 'Widget', 'ValidatingWebhookConfiguration'];
  const objects = order.toReversed().map((kind) => object('v1', kind));
  expect(inApplyOrder(objects).map(({ kind }) => kind)).toEqual(order);
});

describe('differences', () => {
  const daemonSet = (container: object, metadata = {}) =>
    object('apps/v1', 'DaemonSet', { spec: { containers: [container] } }, metadata);

  it('shows images by value and anything else by name', () => {
    const found = differences(daemonSet({ image: 'cni:2', key: 'a' }), daemonSet({ image: 'cni:1', key: 'b' }));
    expect(describeDifferences(found)).toBe('image cni:2 → cni:1, spec.containers[0].key');
  });

  it('ignores what controllers write, but not an annotation that the manifest sets', () => {
    const live = daemonSet({}, { uid: 'u', annotations: { 'deprecated.daemonset.template.generation': '3' } });
    const marked = daemonSet({}, { annotations: { 'storageclass.kubernetes.io/is-default-class': 'true' } });
    expect(differences({ ...live, status: { numberReady: 1 } }, daemonSet({}))).toEqual([]);
    expect(differences(live, marked)).toHaveLength(1);
  });
});

describe('a rejected write', () => {
  it.each([
    [true, invalid('Invalid value: []string{"10.96.0.11"}: may not change once set')],
    [true, invalid('Forbidden: updates to parameters are forbidden.', 'Invalid value: {"a":"b"}: field is immutable')],
    [false, invalid('Invalid value: "x": field is immutable', 'Required value')],
    [false, invalid('Invalid value: "immutable": must be a number')],
    [
      true,
      invalid(`Forbidden: updates to statefulset spec for fields other than ${'field, '.repeat(30)}are forbidden`),
    ],
    [false, invalid()],
    [false, { ...invalid('field is immutable'), code: 403 }],
    [false, { ...invalid('field is immutable'), code: 500 }],
  ])('is about immutable fields alone: %s for %j', (expected, rejection) => {
    expect(isAboutImmutableFields(rejection)).toBe(expected);
  });

  it.each([
    [object(RBAC, 'RoleBinding'), [], undefined],
    [object('v1', 'Service'), ['Service/kube-system/dns'], undefined],
    [object('v1', 'Service'), ['Service/default/dns'], expect.stringContaining('add Service/kube-system/dns to')],
    [object('v1', 'PersistentVolumeClaim'), ['PersistentVolumeClaim/kube-system/dns'], expect.stringMatching('never')],
    [object('serving.knative.dev/v1', 'Service'), ['Service/kube-system/dns'], expect.stringMatching('never')],
    [object('v1', 'ConfigMap', {}, { finalizers: ['a/b'] }), [], expect.stringMatching('finalizers')],
    [object('v1', 'ConfigMap', {}, { ownerReferences: [{}] }), [], expect.stringMatching('another owner')],
  ])('decides whether to recreate %j, given %j', (live, approved, objection) => {
    expect(objectionToRecreating(live, approved)).toEqual(objection);
  });

  it('knows a binding that our own access may hang on', () => {
    const binding = object(RBAC, 'RoleBinding', { subjects: [{ kind: 'ServiceAccount', name: 'belay' }] });
    const username = 'system:serviceaccount:kube-system:belay';
    expect(grantsAccessTo(binding, { username, groups: [] })).toBe(true);
    expect(grantsAccessTo(binding, { username, groups: ['system:masters'] })).toBe(false);
    expect(grantsAccessTo(binding, { username: 'admin', groups: [] })).toBe(false);
  });

  it('is described without the values of the object', () => {
    const rejection = invalid('Invalid value: core.Env{Value:"s3: cret"}: may not be set', 'Duplicate value: "s3cret"');
    expect(describeRejection(idOf(object('apps/v1', 'Deployment')), rejection)).toBe(
      '422 Invalid, spec.x: may not be set, spec.x: Duplicate value: …',
    );
    const denial = { code: 400, reason: 'BadRequest', message: 'cannot decode s3cret', causes: [] };
    expect(describeRejection(idOf(object('v1', 'Secret')), denial)).toBe('400 BadRequest');
  });
});

describe('unmetRollout', () => {
  const rolled = { observedGeneration: 2, replicas: 2, updatedReplicas: 2, availableReplicas: 2 };
  const spread = { observedGeneration: 2, desiredNumberScheduled: 3, numberAvailable: 3 };
  const partitioned = { type: 'RollingUpdate', rollingUpdate: { partition: 1 } };

  it.each([
    ['Deployment', { replicas: 2 }, rolled, undefined],
    ['Deployment', { replicas: 2 }, { ...rolled, observedGeneration: 1 }, 'its controller has not seen the change yet'],
    ['Deployment', { replicas: 2 }, { observedGeneration: 2 }, '0 of 2 pods are updated'],
    ['Deployment', { replicas: 2 }, { ...rolled, replicas: 3 }, 'old pods are still running'],
    ['Deployment', { replicas: 2 }, { ...rolled, availableReplicas: 1 }, '1 of 2 pods are available'],
    ['Deployment', { replicas: 0 }, { observedGeneration: 2 }, undefined],
    ['DaemonSet', {}, { ...spread, updatedNumberScheduled: 2 }, '2 of 3 pods are updated'],
    ['DaemonSet', { updateStrategy: { type: 'OnDelete' } }, spread, undefined],
    ['StatefulSet', { replicas: 2, updateStrategy: partitioned }, { ...rolled, updatedReplicas: 1 }, undefined],
  ])('judges a %s with %j and %j', (kind, spec, status, unmet) => {
    expect(unmetRollout(object('apps/v1', kind, { spec, status }, { generation: 2 }))).toBe(unmet);
  });
});
