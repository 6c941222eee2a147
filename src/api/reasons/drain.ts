import { BY_ITSELF, subject } from './entry.js';

const drain = subject('Draining');

export const DRAIN = {
  DisruptionBudget: drain(
    'A PodDisruptionBudget allows no disruption now, or guards pods on a dead node. Past `drain.timeout` it blocks, and the node stays cordoned',
    BY_ITSELF,
  ),
  OverlappingBudgets: drain(
    'Two budgets match one pod, which Kubernetes then refuses to evict',
    'On `retry`, once one is gone',
  ),
  EvictionRefused: drain('Kubernetes refuses to evict a pod, and names no budget', BY_ITSELF),
  PodsStopping: drain(
    'Evicted pods have not stopped yet. Past `drain.timeout` it blocks, and the node stays cordoned',
    BY_ITSELF,
  ),
  VolumeAttached: drain('A drained node still has volumes attached', BY_ITSELF),
  CordonLifted: drain('Someone lifted the cordon on a node, and Belay has put it back', BY_ITSELF),
  NowhereToGo: drain(
    'Selectors, affinities, taints or volumes leave a pod no other node. CPU and memory are not counted',
  ),
  UnmanagedPods: drain('A drain will remove pods that have no controller'),
  EmptyDirData: drain('A drain will delete the emptyDir data of pods'),
  LegacyDrain: drain('Talos 1.12 and older will drain pods that Belay spares. `talos.stage` avoids that'),
};
