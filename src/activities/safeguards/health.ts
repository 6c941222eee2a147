import pMap, { pMapSkip } from 'p-map';
import { z } from 'zod';
import { type Finding, shellWord, Trouble } from '../../api/finding.js';
import { done } from '../../api/outcome.js';
import { healthJudge } from '../../domain/health.js';
import type { HealthCheck } from '../../domain/request/request.js';
import { quote } from '../../domain/request/spelling.js';
import type { ApiResource, Kubernetes } from '../../kubernetes/client.js';
import { unlessAbsent } from '../../kubernetes/errors.js';
import type { Clusters } from '../../operations/clusters.js';
import { defineActivity } from '../activity.js';

const objectSchema = z.looseObject({
  metadata: z.looseObject({ name: z.string().default(''), namespace: z.string().optional() }).prefault({}),
});
const pageSchema = z.object({
  metadata: z.object({ continue: z.string().optional() }).optional(),
  items: z.array(objectSchema).nullish(),
});

type KubernetesObject = z.infer<typeof objectSchema>;
type Place = { name?: string; namespace?: string };

export function healthActivities(clusters: Clusters) {
  return {
    /** Done when every check passes in the same look. Of those that do not, the least patient sets the timeout. */
    checkHealth: defineActivity(clusters, async ({ cluster }, checks: HealthCheck[]) => {
      const failing = await failingChecks(cluster.kubernetes, checks);
      if (failing.length === 0) return done();
      const timeoutMs = Math.min(...failing.map(({ check }) => check.timeout));
      return { kind: 'waiting', findings: failing.map(({ finding }) => finding), timeoutMs };
    }),
  };
}

/** One finding for each check that does not pass. A check that cannot be read does not pass. */
export async function evaluateChecks(kubernetes: Kubernetes, checks: HealthCheck[]): Promise<Finding[]> {
  return (await failingChecks(kubernetes, checks)).map(({ finding }) => finding);
}

function failingChecks(kubernetes: Kubernetes, checks: HealthCheck[]) {
  const tryCheck = async (check: HealthCheck) => {
    const finding = await evaluate(kubernetes, check);
    return finding ? { check, finding } : pMapSkip;
  };
  return pMap(checks, tryCheck, { concurrency: 8 });
}

async function evaluate(kubernetes: Kubernetes, check: HealthCheck): Promise<Finding | undefined> {
  const { apiVersion, kind, name, namespace, labelSelector } = check;
  try {
    const resource = await kubernetes.locate(apiVersion, kind);
    if (!resource) {
      const finding = unjudged(check, `: the cluster serves no ${kind} in ${apiVersion}`);
      return { ...finding, remedy: 'kubectl api-resources' };
    }
    if (resource.namespaced && name && !namespace) return unjudged(check, `: a named ${kind} needs a namespace`);

    const objects = await readObjects(kubernetes, resource, check);
    if (objects.length > 0) return judge(check, objects);
    if (name) return unmet(check, `: ${label(kind, check)} does not exist`);
    return labelSelector === undefined ? undefined : unmet(check, `: no ${kind} matches ${quote(labelSelector)}`);
  } catch (error) {
    if (!(error instanceof Trouble)) throw error;
    return unjudged(check, `: ${error.message.replace(/\.$/, '')}`);
  }
}

async function readObjects(
  kubernetes: Kubernetes,
  resource: ApiResource,
  { name, namespace, labelSelector }: HealthCheck,
): Promise<KubernetesObject[]> {
  const path = resource.path(namespace, name);
  if (name) {
    const object = await unlessAbsent(kubernetes.json('GET', path));
    return object ? [objectSchema.parse(object)] : [];
  }
  const objects: KubernetesObject[] = [];
  let next: string | undefined;
  do {
    const query = { labelSelector, limit: '500', continue: next };
    const page = pageSchema.parse(await kubernetes.json('GET', path, { query }));
    objects.push(...(page.items ?? []));
    next = page.metadata?.continue;
  } while (next);
  return objects;
}

function judge(check: HealthCheck, objects: KubernetesObject[]): Finding | undefined {
  const { apiVersion, kind } = check;
  const verdictOn = healthJudge(check.expr);
  // The items of a list come without their kind.
  const judged = objects.map((object) => ({ place: object.metadata, ...verdictOn({ apiVersion, kind, ...object }) }));
  const failing = judged.filter((verdict) => verdict.kind !== 'true');
  const first = failing.find((verdict) => verdict.kind === 'error') ?? failing[0];
  if (!first) return undefined;

  const which = ` for ${label(kind, first.place)}`;
  const others = failing.length > 1 ? `. In all, ${failing.length} of ${objects.length} do not pass` : '';
  if (first.kind === 'error') return unjudged(check, `${which}: ${first.cause}${others}`, first.place);
  return unmet(check, which + others, first.place);
}

function unmet(check: HealthCheck, detail: string, place?: Place): Finding {
  return { reason: 'HealthCheckFalse', message: `${title(check)} is false${detail}.`, remedy: lookAt(check, place) };
}

function unjudged(check: HealthCheck, detail: string, place?: Place): Finding {
  const message = `${title(check)} cannot be evaluated${detail}.`;
  return { reason: 'HealthCheckError', message, remedy: lookAt(check, place) };
}

function title({ description, expr }: HealthCheck): string {
  return `The health check ${quote(description || expr.replace(/\s+/g, ' '))}`;
}

function label(kind: string, { namespace, name }: Place): string {
  return `${kind} ${namespace ? `${namespace}/` : ''}${name}`;
}

function lookAt(check: HealthCheck, { name, namespace }: Place = check): string {
  const [group, version] = check.apiVersion.split('/');
  const type = check.kind.toLowerCase() + (version ? `.${version}.${group}` : '');
  const scope = namespace ? ['-n', namespace] : [];
  const which = name ? [name, '-o', 'yaml'] : namespace ? ['--show-labels'] : ['-A', '--show-labels'];
  return ['kubectl', 'get', type, ...scope, ...which].map(shellWord).join(' ');
}
