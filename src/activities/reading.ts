import { isDeepStrictEqual } from 'node:util';
import type { Activities, Amendment, Refusal } from '../api/activities.js';
import { workflowIdOf } from '../api/cluster-upgrade.js';
import type { Reason } from '../api/reasons.js';
import { carriedFleetSchema } from '../domain/carried/fleet.js';
import { carriedRunSchema } from '../domain/carried/run.js';
import {
  type GivenRequest,
  isMapping,
  mergeRequest,
  parseRequest,
  type Request,
  targetOf,
} from '../domain/request/request.js';
import { stretchesFrom } from '../domain/request/windows.js';
import { wholeRequest } from '../operations/request.js';

/** These need no cluster. They keep schemas and time-zone data out of the workflows. */
export function readingActivities() {
  return {
    readRequest: async ({ cluster, given, patch }) => amend(cluster, given, patch),
    readWindows: async ({ windows, now }) => stretchesFrom(windows, now),
    readCarriedRun: async (carried) => ({ request: requestIn(carried) }),
    readCarriedFleet: async (carried) => void carriedFleetSchema.parse(carried),
  } satisfies Partial<Activities>;
}

function requestIn(carried: unknown): Request | undefined {
  const given = carriedRunSchema.parse(carried).requests?.given;
  return given && wholeRequest(given);
}

function amend(cluster: string, given: GivenRequest | undefined, patch: unknown): Amendment | Refusal {
  const refuse = (reason: Reason, message: string) => ({ problems: [{ reason, message }] });
  const parsed = parseRequest(mergeRequest(given, patch));
  if (!parsed.ok) return { problems: parsed.problems };

  const { request } = parsed;
  if (request.cluster !== undefined && request.cluster !== cluster) {
    const message = `The request is for ${request.cluster}, whose workflow ID is ${workflowIdOf(request.cluster)}, not ${workflowIdOf(cluster)}.`;
    return refuse('WrongWorkflowId', message);
  }
  const earlier = given && parseRequest(given);
  const before = earlier?.ok ? earlier.request : undefined;
  if (request.dryRun && before && !before.dryRun) {
    return refuse('InvalidRequest', 'A dry run cannot join a real one. Use belay plan instead.');
  }
  const changed = differences(before ?? {}, request).filter((key) => key !== 'cluster');
  return { given: parsed.given, request, target: targetOf(request), changed };
}

function differences(before: unknown, after: unknown, path: string[] = []): string[] {
  if (!isMapping(before) || !isMapping(after)) return isDeepStrictEqual(before, after) ? [] : [path.join('.')];
  return Object.keys({ ...before, ...after }).flatMap((key) => differences(before[key], after[key], [...path, key]));
}
