import { ONCE_MENDED, subject } from './entry.js';

const path = subject('The path');

export const PATH = {
  UnsupportedVersion: path(
    'A version is older than any that Belay knows, or there is no path to the target',
    ONCE_MENDED,
  ),
  Downgrade: path(
    'The target is older than what runs, perhaps because someone upgraded by hand during the run. `allow: [downgrade]` permits that, except to an older Kubernetes minor',
    ONCE_MENDED,
  ),
  ContainerMode: path('A node runs Talos in a container, where it cannot be upgraded in place', ONCE_MENDED),
  NoControlPlane: path('No Node is known to be a control plane', ONCE_MENDED),
  VersionUnknown: path("A component's image has no tag that gives its version", ONCE_MENDED),
  TalosTooOld: path('A node stays on a Talos that cannot run the Kubernetes target', ONCE_MENDED),
  KubernetesTooOld: path('Kubernetes stays at a version that the Talos target no longer runs', ONCE_MENDED),
  KubernetesTooNew: path('Kubernetes is newer than a Talos on the path can run', ONCE_MENDED),
  VersionSkew: path('A kubelet or kube-proxy would fall too many minors behind the API server', ONCE_MENDED),
  QuorumLoss: path(
    'etcd has two members, so it stops while either reboots. Add a third, or `allow: [quorum-loss]`',
    ONCE_MENDED,
  ),
  EtcdStop: path(
    'Control planes first stop at the newest Talos of their minor, for the etcd patch that the next one needs',
  ),
  EtcdTooOld: path('An etcd member lacks the patch that the next minor needs, and no stop supplies it', ONCE_MENDED),
  EtcdUnsupported: path('A Talos on the path cannot run the etcd that `cluster.etcd.image` pins', ONCE_MENDED),
  EtcdDowngrade: path("etcd's minor would fall, and it could not open its data", ONCE_MENDED),
  KnownRisk: path('A release on the path has a [known risk](risks.md) for this cluster', ONCE_MENDED),
  PossibleRisk: path('Belay cannot tell whether a [known risk](risks.md) applies'),
  RiskAccepted: path('A [known risk](risks.md) applies, and the request accepts it'),
  UnknownMinor: path("A minor is newer than Belay's compatibility table, which is assumed to keep its pattern"),
  UnknownPatch: path('Belay knows no patch of a minor on the way. Name one in `via`'),
  NewerThanTables: path("A release is newer than Belay's tables of releases and risks. Read its release notes"),
  Prerelease: path('A version on the path is a pre-release'),
};
