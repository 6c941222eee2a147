/**
 * On the control planes, from a Kubernetes hop's first change until its manifests are synced. Its value is the hop's
 * version. Nothing else in a cluster tells a later run that a sync is owed, or that a kubelet was never seen to work.
 */
export const HOP_ANNOTATION = 'talos-belay/hop';
