import { z } from 'zod';
import { statementOf } from '../../api/finding.js';
import type { Progress } from '../../api/progress.js';
import type { PastRun, Report, ReportEvent, ReportedNode } from '../../api/report.js';
import { findingSchema, role } from '../../domain/carried/shared.js';
import { isMapping, valueAt } from '../../domain/mapping.js';
import type { Happening } from './history.js';

type Activity = Extract<Happening, { is: 'activity' }>;

/** The step that each activity is part of. A component's is named for it, and a hook's for its phase. */
const STEPS: Partial<Record<string, string>> = {
  prepareNode: 'checks',
  awaitCover: 'checks',
  takeInventory: 'checks',
  drainNode: 'drain',
  awaitVolumes: 'drain',
  installNode: 'install',
  armReboot: 'reboot',
  rebootNode: 'reboot',
  verifyNode: 'verify',
  compareNode: 'verify',
  releaseNode: 'verify',
  standDown: 'stand down',
};

const reading = z.object({
  value: z.object({ nodes: z.array(z.object({ name: z.string(), role, talos: z.string(), kubelet: z.string() })) }),
});
const findings = z.array(findingSchema).catch([]);
const text = z.string().optional().catch(undefined);
const iso = (ms: number) => new Date(ms).toISOString();

/** `progress` is the run's latest. With no worker, that of an open run is empty, and its history stands in. */
export function reportOf(run: PastRun, progress: Progress, happenings: Happening[]): Report {
  const activities = happenings.filter((happening) => happening.is === 'activity');
  const snapshots = activities
    .filter(({ type }) => type === 'snapshotEtcd')
    .flatMap((one) => text.parse(valueAt(one.result, 'value')) ?? []);
  const blocks = blocksIn(happenings, run.endedAt);
  const events = [
    ...happenings.flatMap(eventOf),
    ...blocks.flatMap(({ startedAt, endedAt, causes }) => [
      { at: startedAt, by: 'belay', what: `Blocked: ${causes.map(statementOf).join(' ')}` },
      ...(endedAt && endedAt !== run.endedAt ? [{ at: endedAt, by: 'belay', what: 'No longer blocked' }] : []),
    ]),
    ...(run.endedAt ? [{ at: run.endedAt, by: 'belay', what: `Ended: ${run.outcome}` }] : []),
  ];
  return {
    ...run,
    summary: progress.summary ?? [],
    nodes: nodesIn(activities, progress),
    blocks,
    shortfalls: [
      ...progress.problems,
      ...progress.exceptions,
      ...progress.warnings.filter(
        (warning) =>
          warning.reason === 'LeftInCluster' && !progress.exceptions.some(({ message }) => message === warning.message),
      ),
    ],
    events: events
      .toSorted((a, b) => a.at.localeCompare(b.at))
      .filter((event, index, all) => event.by !== 'belay' || event.what !== all[index - 1]?.what),
    snapshot: snapshots[0] ?? null,
  };
}

function nodesIn(activities: Activity[], progress: Progress): ReportedNode[] {
  const readings = activities.flatMap(
    ({ type, result }) => (type === 'planUpgrade' && reading.safeParse(result).data?.value.nodes) || [],
  );
  const first = new Map(readings.toReversed().map((node) => [node.name, node]));
  const last = new Map([...readings, ...progress.nodes].map((node) => [node.name, node]));
  const steps = stepsIn(activities);
  return [...last.values()].map(({ name, role, talos, kubelet }) => {
    const before = first.get(name) ?? { talos, kubelet };
    const own = steps.get(name) ?? [];
    const times = { startedAt: own[0]?.startedAt ?? null, endedAt: own.at(-1)?.endedAt ?? null };
    return {
      name,
      role,
      from: before.talos,
      to: talos,
      kubelet: { from: before.kubelet, to: kubelet },
      ...times,
      steps: own,
    };
  });
}

/** A step is many looks. Checks that come between two of them belong to it. */
function stepsIn(activities: Activity[]): Map<string, ReportedNode['steps']> {
  const byNode = new Map<string, ReportedNode['steps']>();
  for (const activity of activities) {
    const [node, step] = [nodeOf(activity), stepOf(activity)];
    if (!node || !step) continue;
    const steps = byNode.get(node) ?? [];
    byNode.set(node, steps);
    const latest = steps.at(-1);
    const endedAt = activity.endedAt === undefined ? null : iso(activity.endedAt);
    const isPartOfLatest =
      latest?.step === step ||
      (latest?.step === 'drain' && step === 'checks') ||
      (latest?.step === 'kubelet' && step === 'verify');
    if (latest && isPartOfLatest) latest.endedAt = endedAt;
    else steps.push({ step, startedAt: iso(activity.at), endedAt });
  }
  return byNode;
}

function nodeOf({ input }: Activity): string | undefined {
  const paths = [['intent', 'node', 'name'], ['node', 'name'], ['node'], ['name']];
  return paths.map((path) => text.parse(valueAt(input, ...path))).find(Boolean);
}

function stepOf({ type, input }: Activity): string | undefined {
  if (type === 'applyComponent' || type === 'verifyComponent')
    return text.parse(valueAt(input, 'part') ?? valueAt(input, 'component'));
  return type === 'runHook' ? `${text.parse(valueAt(input, 'phase'))} hook` : STEPS[type];
}

/** The memo says when. The look that came just before says why. */
function blocksIn(happenings: Happening[], endedAt: string | null): Report['blocks'] {
  const blocks: Report['blocks'] = [];
  const causes = happenings.flatMap((one) =>
    one.is === 'activity' && one.endedAt !== undefined && valueAt(one.result, 'findings')
      ? [{ ...one, endedAt: one.endedAt }]
      : [],
  );
  causes.sort((a, b) => a.endedAt - b.endedAt);
  for (const happening of happenings) {
    if (happening.is !== 'state') continue;
    const open = blocks.find((block) => block.endedAt === null);
    if (open) open.endedAt = iso(happening.at);
    if (happening.state !== 'blocked') continue;
    const look = causes.findLast((one) => one.endedAt <= happening.at);
    const why = findings
      .parse(valueAt(look?.result, 'findings'))
      .map(({ reason, message, node }) => ({ reason, message, node }));
    blocks.push({ startedAt: iso(happening.at), endedAt: null, causes: why });
  }
  return blocks.map((block) => ({ ...block, endedAt: block.endedAt ?? endedAt }));
}

function eventOf(happening: Happening): ReportEvent[] {
  const at = iso(happening.at);
  if (happening.is === 'state') return [];
  if (happening.is === 'activity') {
    const what = deedOf(happening);
    return what && happening.endedAt ? [{ at: iso(happening.endedAt), by: 'belay', what }] : [];
  }
  const { by, input } = happening;
  if (happening.is === 'start')
    return [{ at, by, what: `Started the run${input ? `, asking for ${gistOfRequest(input)}` : ''}` }];
  if (happening.is !== 'signal') {
    return [
      {
        at,
        by,
        what: `${happening.is === 'cancel' ? 'Cancelled' : 'Terminated'} the run${typeof input === 'string' && input ? `: ${input}` : ''}`,
      },
    ];
  }
  const { name } = happening;
  if (name === 'request' || name === 'replace') return [{ at, by, what: `Asked for ${gistOfRequest(input)}` }];
  const [node, reason, sender] = ['node', 'reason', 'by'].map((key) =>
    text.parse(typeof input === 'string' && key === 'reason' ? input : valueAt(input, key)),
  );
  // Whoever sends a signal writes its `by`, so the identity that Temporal saw is given too.
  return [
    {
      at,
      by: sender && sender !== by ? `${sender} (${by})` : by,
      what: `Sent ${name}${node ? ` for ${node}` : ''}${reason ? `: ${reason}` : ''}`,
    },
  ];
}

/** Its versions, and only the names of its other keys: a hook's variables have no place in a ticket. */
function gistOfRequest(request: unknown): string {
  const keys = Object.keys(isMapping(request) ? request : {}).filter((key) => key !== 'cluster');
  const told = keys.map((key) => {
    const version = text.parse(valueAt(request, key, 'version') ?? valueAt(request, key));
    return version && (key === 'talos' || key === 'kubernetes') ? `${key} ${version}` : key;
  });
  return told.join(', ') || 'nothing';
}

function deedOf(activity: Activity): string | undefined {
  const { type, input, result } = activity;
  if (valueAt(result, 'kind') !== 'done') return undefined;
  const [node, value] = [nodeOf(activity), valueAt(result, 'value')];
  const version = text.parse(valueAt(input, 'claim', 'version'));
  const isVerified = value === 'verified' || value === 'overtaken';
  const deeds: Partial<Record<string, string | false>> = {
    snapshotEtcd: typeof value === 'string' && `Saved an etcd snapshot as ${value}`,
    drainNode: isMapping(value) && `Drained ${node}`,
    installNode: isMapping(value) && !value.failed && `Sent ${node} ${text.parse(value.image)}`,
    rebootNode: value === 'rebooted' && `Saw ${node} come back up`,
    releaseNode: `Verified ${node}${version ? ` at ${version}` : ''}, and put it back in service`,
    standDown: `Stood down from ${node}`,
    verifyComponent: isVerified && `Verified ${text.parse(valueAt(input, 'image'))} on ${node}`,
    syncManifests: Array.isArray(value) && 'Synced the bootstrap manifests',
    runHook: `Ran the ${stepOf(activity)} ${text.parse(valueAt(input, 'hook', 'name'))}${node ? ` for ${node}` : ''}`,
  };
  return deeds[type] || undefined;
}
