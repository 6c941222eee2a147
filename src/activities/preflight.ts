import type { Plan, PreflightScope } from '../domain/plan.js';
import { cautions } from '../domain/preflight/cautions.js';
import { judgeHealth } from '../domain/preflight/health.js';
import type { Request } from '../domain/request.js';
import type { Cluster } from './clusters.js';
import type { Reading } from './observe.js';

export interface Subject {
  cluster: Cluster;
  reading: Reading;
  plan: Plan;
  request: Request;
}

export async function preflight({ reading, plan, request }: Subject, scope: PreflightScope) {
  const { nodes } = reading.observation;
  const { problems, warnings } = scope === 'full' ? judgeHealth(nodes, reading.etcd) : { problems: [], warnings: [] };
  return { problems, warnings: [...warnings, ...cautions(nodes, plan, request)] };
}
