import { done } from '../../api/outcome.js';
import type { HealthCheck } from '../../domain/request/request.js';
import type { Clusters } from '../../operations/clusters.js';
import { failingChecks } from '../../operations/health-checks.js';
import { defineActivity } from '../activity.js';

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
