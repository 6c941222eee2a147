import { BY_ITSELF, subject } from './entry.js';

const drain = subject('Draining');

export const DRAIN = {
  DisruptionBudget: drain(
    'A PodDisruptionBudget allows too few disruptions for an eviction or for the pods that stay, or guards pods on a dead node. Past `drain.timeout` it blocks, and the node stays cordoned',
    BY_ITSELF,
  ),
  OverlappingBudgets: drain(
    'Two budgets match one pod, which Kubernetes then refuses to evict',
    'On `retry`, once one is gone, or with `drain.force`',
  ),
  EvictionRefused: drain(
    'A webhook, a policy or a busy API server refuses to evict a pod. The message names it',
    BY_ITSELF,
  ),
  NodeChangeRefused: drain(
    'A webhook or a policy refuses a cordon, an uncordon or a note on a Node. The message names it',
    BY_ITSELF,
  ),
  WebhookDeadlock: drain(
    'A drain would stop the last pod of a webhook that must allow the uncordon. See [drains](drains.md#admission)',
    BY_ITSELF,
  ),
  HookOnNode: drain("One of Belay's hooks runs on the node, and the drain waits for it", BY_ITSELF),
  PodsStopping: drain(
    'Evicted pods have not stopped yet. Past `drain.timeout` it blocks, and the node stays cordoned',
    BY_ITSELF,
  ),
  StopTimedOut: drain('A drain went on without pods that had not stopped within `drain.stopTimeout`'),
  VolumeAttached: drain('A drained node still has volumes attached', BY_ITSELF),
  CordonLifted: drain('Someone lifted the cordon on a node, and Belay has put it back', BY_ITSELF),
  NowhereToGo: drain(
    'Selectors, affinities, taints or volumes leave a pod no other node. CPU and memory are not counted',
  ),
  UnmanagedPods: drain('Pods that have no controller will not be evicted, and stop at the reboot'),
  EmptyDirData: drain(
    'A drain will delete the emptyDir data of pods or, under `drain.emptyDirData: keep`, waits for them',
    BY_ITSELF,
  ),
  LegacyDrain: drain('Talos 1.12 and older will drain pods that Belay spares. `talos.stage` avoids that'),
};
