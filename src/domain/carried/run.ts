import { z } from 'zod';
import { CARRIED_FORMAT } from '../../api/format.js';
import { COMPONENTS, type StageKind } from '../../api/plan.js';
import { PARTS, STAGE_KINDS } from '../../api/stages.js';
import { claimSchema } from '../node/claim.js';
import { type GivenRequest, type Hook, isMapping } from '../request/request.js';
import { controlSchema, findingSchema, OUTCOMES, packedSchema, targetSchema } from './shared.js';

const text = z.string();
const names = z.array(text);
const time = z.number();
const role = z.enum(['controlplane', 'worker']);
const nodeRef = z.object({ name: text, role, address: text });
const stageRef = z.object({ kind: z.custom<StageKind>((kind) => Object.hasOwn(STAGE_KINDS, String(kind))), to: text });
const hook = z.custom<Hook>(isMapping);

const step = z.object({
  part: z.enum(PARTS),
  version: text,
  image: text.optional(),
  schematic: text.optional(),
  previous: text.optional(),
  scheduler: text.optional(),
});

export const requestsSchema = z.object({
  /** The accepted requests, merged. It is parsed afresh, so that it gains the defaults of a later version. */
  given: z.custom<GivenRequest>(isMapping).optional(),
  target: targetSchema,
  generation: z.int(),
  /** Every pending request, with its body, and the last few that were judged. */
  entries: z.array(
    z.object({
      id: text.optional(),
      receivedAt: text,
      verdict: z.enum(['pending', 'accepted', 'unchanged', 'rejected', 'unserved']),
      message: text,
      body: z.unknown().optional(),
      /** A `run-now` came after it, and waits for its verdict. */
      runNow: z.boolean().optional(),
    }),
  ),
});

const openChange = step.extend({
  node: nodeRef,
  stage: stageRef,
  /** The version that the request named when the change began. A request for another may supersede it. */
  requested: text.optional(),
  /** The version that the node ran, as far as the plan knew. */
  from: text.optional(),
  /** The first three are left of the point of no return. `failed` waits for an operator's `retry`. */
  phase: z.enum(['preparing', 'pulling', 'draining', 'installing', 'rebooting', 'verifying', 'updating', 'failed']),
  phaseSince: time,
  startedAt: time,
  /** Whether the node was in service when it was admitted, and so takes a slot of the budget. */
  takesSlot: z.boolean(),
  /** Whether the Node may have our claim and cordon. */
  claimed: z.boolean(),
  /** The claim under which Talos took the install. */
  claim: claimSchema.optional(),
  /** Whether a component's image has been set. */
  applied: z.boolean().optional(),
});

const record = z.object({
  open: z.array(openChange),
  closed: packedSchema(
    z.object({ part: z.enum(PARTS), from: text.optional(), version: text, verified: z.boolean() }),
    z.tuple([text, time, z.number(), text.nullable()]),
  ),
  /** How many steps of each stage are verified. */
  counts: z.array(stageRef.extend({ done: z.int() })),
  skipped: names,
  /** Nodes that were found deleted since the last plan. */
  removed: names,
  /** The version of a Kubernetes hop that the run has begun, and not seen through to its manifest sync. */
  unfinishedHop: text.optional(),
  skipManifests: z.boolean().optional(),
});

const plan = z.object({
  /** `outdated` until the run has wound down, and then `none` until it has planned again. */
  status: z.enum(['none', 'current', 'outdated']),
  readAt: time,
  generation: z.int(),
  clusterId: text.optional(),
  controlPlanes: z.array(nodeRef),
  nodes: packedSchema(
    z.object({ role, talos: text, kubelet: text, step: z.enum(['pending', 'done', 'skipped', 'removed']) }),
    text,
  ),
  stages: z.array(stageRef.extend({ total: z.int() })),
  /** Whether it leaves nodes behind. */
  partial: z.boolean(),
  /** Those of the request's own check. */
  warnings: z.array(findingSchema),
  /** The stage under way. */
  stage: stageRef
    .extend({
      verifyFirst: z.array(z.object({ node: nodeRef, component: z.enum(COMPONENTS), image: text })),
      steps: packedSchema(step.extend({ role }), z.tuple([text, text])),
      manifests: z.boolean(),
      /** Whether its images are proved and its opening gates passed. */
      opened: z.boolean(),
      /** Nodes that were no longer as planned, and are left to the next plan. */
      deferred: names,
    })
    .optional(),
  /** The stages that have been rolled for this request, once for each pass. */
  passes: z.array(stageRef),
  /** Nodes created after this time are left for another run. */
  joinedBy: text.optional(),
});

const wait = z.object({
  /** Made by `keyOf`. */
  key: text,
  node: text.optional(),
  onSkip: z.enum(['node', 'named', 'pass', 'never']),
  findings: z.array(findingSchema),
  since: time,
  /** When the findings last changed. */
  changedAt: time,
  /** How long a worker has looked. */
  spentMs: z.number(),
  blocked: z.boolean(),
  /** The reason of the block that an operator has answered with `retry`. */
  retried: findingSchema.shape.reason.optional(),
  /** Whether an operator has said to go on without it. */
  passed: z.boolean().optional(),
});

/** The hooks around the run, or around one node. */
const hookSpan = z.object({
  /** Part of the name of each of its Jobs. */
  key: text,
  node: text.optional(),
  versions: targetSchema.extend({ fromTalos: text.optional(), fromKubelet: text.optional() }),
  /** The before hooks that have run, by name. */
  ran: names,
  /** Whether that is all of them. */
  ready: z.boolean(),
  /** A before hook that was left running. No after hook starts until it has ended. */
  running: hook.optional(),
});

const hooks = z.object({
  /** How many spans have been opened. */
  opened: z.int(),
  /** Each open span, and the after hooks that it still owes. */
  spans: packedSchema(z.array(hook), hookSpan),
});

const windows = z.object({
  runNow: z.boolean(),
  wereClosed: z.boolean().optional(),
  /** The windows' last reading. Beyond it they count as closed. */
  stretches: z.array(z.object({ open: z.boolean(), from: time, until: time.optional() })),
});

const health = z.object({
  /** Whether something has changed since the checks last passed. */
  due: z.boolean(),
  passingSince: time.optional(),
});

export const notificationsSchema = z.object({
  /** Whether the run has reached its first change, and so has announced itself. */
  started: z.boolean(),
  /** Whether the last word was `blocked`. */
  blocked: z.boolean(),
  outbox: z.array(
    z.object({
      event: z.enum(['started', 'blocked', 'resumed', 'finished']),
      target: targetSchema,
      outcome: z.enum(OUTCOMES).optional(),
      causes: z.array(findingSchema),
    }),
  ),
});

const status = z.object({
  conditions: z.array(
    z.object({
      type: z.enum(['UpToDate', 'Progressing', 'Paused', 'Blocked']),
      status: z.enum(['True', 'False', 'Unknown']),
      reason: text,
      message: text,
      observedGeneration: z.int(),
      lastTransitionTime: text,
    }),
  ),
  /** Whether the namespace has the search attribute for a run's state. Absent until that is known. */
  searchable: z.boolean().optional(),
});

/**
 * All that a run hands to its continuation. It is stored data. Each key has one owner in the workflow, which starts
 * afresh where its key is absent.
 */
export const carriedRunSchema = z.object({
  format: z.literal(CARRIED_FORMAT),
  /** The ID under which the run holds the lock and names its hooks' Jobs: that of its first execution. */
  id: text,
  control: controlSchema.optional(),
  requests: requestsSchema.optional(),
  /** `wanted` from the first try, which may have succeeded unseen. */
  lock: z.enum(['none', 'wanted', 'held']).optional(),
  plan: plan.optional(),
  record: record.optional(),
  waits: z.array(wait).optional(),
  windows: windows.optional(),
  health: health.optional(),
  hooks: hooks.optional(),
  snapshot: z.object({ taken: z.boolean() }).optional(),
  notifications: notificationsSchema.optional(),
  status: status.optional(),
});

export type CarriedRun = z.output<typeof carriedRunSchema>;
/** What one owner keeps. */
export type StateOf<Key extends keyof CarriedRun> = NonNullable<CarriedRun[Key]>;
export type OpenChange = z.output<typeof openChange>;
export type HookSpan = z.output<typeof hookSpan>;
export type OpenWait = z.output<typeof wait>;
