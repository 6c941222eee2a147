import { BY_ITSELF, ON_RETRY, subject } from './entry.js';

const manifests = subject('The manifest sync');

export const MANIFESTS = {
  ManifestDiffers: manifests('The [sync](kubernetes.md#the-manifest-sync) will create, change or delete an object'),
  ManifestsUnchecked: manifests('The plan could not compare the bootstrap manifests with the cluster'),
  ManifestsNotReady: manifests("Talos' manifests are not ready for the new version yet", BY_ITSELF),
  ManifestWaiting: manifests('An object cannot be synced yet', BY_ITSELF),
  ManifestRejected: manifests('A manifest is malformed, or Kubernetes rejects it', ON_RETRY),
  ManifestLeft: manifests('The sync [leaves an object alone](kubernetes.md#what-is-left-alone)'),
  ManifestKept: manifests('The sync [keeps some fields](kubernetes.md#what-is-kept) as the cluster has them'),
  NotExcluded: manifests("`kubernetes.manifests.exclude` names an object that is not among Talos' manifests"),
  ManifestReplaced: manifests('An object was replaced whole, since its update was rejected'),
  ManifestRecreated: manifests('An object was deleted and created anew, since its update was rejected'),
  ManifestPruned: manifests("An object was deleted, since it is no longer among Talos' manifests"),
  NotPruned: manifests(
    "An object that is no longer among Talos' manifests stays, or there is no inventory to prune by",
  ),
  WorkloadNotReady: manifests('A workload of the manifests has not rolled out', BY_ITSELF),
};

/** What a sync reports of its work. These are no causes of a wait, though an unfinished sync returns them with those. */
export const SYNC_REPORTS: readonly string[] = [
  'ManifestLeft',
  'ManifestKept',
  'NotExcluded',
  'ManifestReplaced',
  'ManifestRecreated',
  'ManifestPruned',
  'NotPruned',
] satisfies (keyof typeof MANIFESTS)[];
