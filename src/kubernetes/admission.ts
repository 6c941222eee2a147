import type { V1RuleWithOperations } from '@kubernetes/client-node';
import { Trouble } from '../api/finding.js';
import { kubectl } from '../domain/commands.js';
import type { NodeWebhook } from '../domain/preflight/node-webhooks.js';
import type { Kubernetes } from './client.js';
import { KubernetesError, unlessAbsent } from './errors.js';

/** A webhook chooses its own status code, so only the API server's words tell that it was admission, and whose. */
const BY_ADMISSION = /admission webhook "|failed calling webhook "|ValidatingAdmissionPolicy '/;

const LIST_ADMISSION = kubectl(
  'See the webhooks and policies',
  'get',
  'validatingwebhookconfigurations,mutatingwebhookconfigurations,validatingadmissionpolicies',
);

/** What a webhook or a policy refused a call with, its name included. Nothing, for any other error. */
export function admissionRefusal(error: unknown): string | undefined {
  return error instanceof KubernetesError && BY_ADMISSION.test(error.status.message) ? error.status.message : undefined;
}

/** Makes a wait of admission's refusal to change a Node: operators refuse until they are ready for it. */
export async function admitted<T>(node: string, write: Promise<T>): Promise<T> {
  try {
    return await write;
  } catch (error) {
    const refusal = admissionRefusal(error);
    if (refusal === undefined) throw error;
    const message = `Cannot change the Node ${node}: ${refusal}`;
    throw new Trouble('transient', { reason: 'NodeChangeRefused', message, node, commands: [LIST_ADMISSION] });
  }
}

export async function listNodeWebhooks({ admission, core }: Kubernetes): Promise<NodeWebhook[]> {
  const [validating, mutating] = await Promise.all([
    admission.listValidatingWebhookConfiguration(),
    admission.listMutatingWebhookConfiguration(),
  ]);
  const configurations = [
    ...validating.items.map((item) => ({ item, kind: 'validatingwebhookconfiguration' })),
    ...mutating.items.map((item) => ({ item, kind: 'mutatingwebhookconfiguration' })),
  ];
  const webhooks = configurations.flatMap(({ kind, item: { metadata, webhooks = [] } }) =>
    webhooks.map(async ({ name, failurePolicy, rules = [], objectSelector = {}, clientConfig: { service } }) => {
      if (failurePolicy === 'Ignore' || !service || !rules.some(coversNodeUpdates)) return [];
      const { namespace } = service;
      const matchLabels = (await unlessAbsent(core.readNamespacedService(service)))?.spec?.selector;
      const configuration = `${kind}/${metadata?.name}`;
      return matchLabels ? [{ name, configuration, nodes: objectSelector, namespace, pods: { matchLabels } }] : [];
    }),
  );
  return (await Promise.all(webhooks)).flat();
}

function coversNodeUpdates({ operations, apiGroups, resources, scope }: V1RuleWithOperations): boolean {
  const hasAny = (listed: string[] = [], ...wanted: string[]) => ['*', ...wanted].some((one) => listed.includes(one));
  return (
    scope !== 'Namespaced' &&
    hasAny(operations, 'UPDATE') &&
    hasAny(apiGroups, '') &&
    hasAny(resources, 'nodes', 'nodes/*', '*/*')
  );
}
