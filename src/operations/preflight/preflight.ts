import { type Finding, Trouble } from '../../api/finding.js';
import type { PreflightScope, Verdict } from '../../api/plan.js';
import { workOf } from '../../api/stages.js';
import { cautions } from '../../domain/preflight/cautions.js';
import { judgeApiServers, judgeHealth } from '../../domain/preflight/health.js';
import { removedArguments } from '../../domain/preflight/removed.js';
import { servingAmong } from '../cover.js';
import { failingChecks } from '../health-checks.js';
import { diffManifests } from '../manifests-diff.js';
import type { Subject } from '../observe.js';
import { checkApis } from './apis.js';
import { checkDrains } from './workloads.js';

/** Everything that can be known beside the path. It only reads. */
export async function preflight(subject: Subject, scope: PreflightScope): Promise<Required<Verdict>> {
  const { reading, plan, request } = subject;
  const { nodes } = reading.observation;
  const local: Verdict[] = [{ warnings: cautions(nodes, plan, request) }];
  const remote: Promise<Verdict>[] = [];
  if (scope !== 'path') {
    local.push({ problems: removedArguments(nodes, plan) });
    remote.push(attempt('removed APIs', checkApis(subject)));
  }
  if (scope === 'full') {
    local.push(judgeHealth(nodes, reading.etcd));
    remote.push(
      checkApiServers(subject),
      checkHealth(subject),
      attempt('what the drains would meet', checkDrains(subject)),
      checkManifests(subject),
    );
  }
  const verdicts = [...local, ...(await Promise.all(remote))];
  return {
    problems: verdicts.flatMap(({ problems = [] }) => problems),
    warnings: verdicts.flatMap(({ warnings = [] }) => warnings),
  };
}

async function checkApiServers({ cluster, reading, plan }: Subject): Promise<Verdict> {
  // One that does not answer is a problem of its own.
  const controlPlanes = reading.observation.nodes.filter(({ role, machine }) => role === 'controlplane' && machine);
  const changesAny = plan.stages.some(({ nodes }) => nodes.some(({ role }) => role === 'controlplane'));
  return changesAny ? judgeApiServers(controlPlanes, await servingAmong(cluster, controlPlanes)) : {};
}

async function checkHealth({ cluster, request }: Subject): Promise<Verdict> {
  const failing = await failingChecks(cluster.kubernetes, request.healthChecks);
  return { warnings: failing.map(({ finding }) => finding) };
}

async function checkManifests({ cluster, reading, plan, request }: Subject): Promise<Verdict> {
  if (!request.kubernetes || !plan.stages.some((stage) => workOf(stage).manifests)) return {};
  const controlPlanes = reading.observation.nodes.filter(({ role, machine }) => role === 'controlplane' && machine);
  return { warnings: await diffManifests(cluster, controlPlanes, request.kubernetes.manifests) };
}

/** A check that cannot be made says so, and does not take the other findings with it. */
async function attempt(what: string, check: Promise<Verdict>): Promise<Verdict> {
  try {
    return await check;
  } catch (error) {
    if (!(error instanceof Trouble)) throw error;
    const message = `Could not check ${what}. ${error.message}`;
    const warning: Finding = { reason: 'NotChecked', message, commands: error.finding.commands };
    return { warnings: [warning] };
  }
}
