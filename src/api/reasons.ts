/** The texts are Markdown, and their links are relative to docs/reasons.md, which `npm run reasons` writes. */
export interface ReasonEntry {
  subject: string;
  meaning: string;
  /** How a run that is blocked for this reason goes on. Absent when it does not block. */
  goesOn?: string;
}

const BY_ITSELF = 'By itself';
const ON_RETRY = 'On `retry`';
const ONCE_MENDED = 'Once mended';

const request = subject('The request');
const access = subject('Reaching the cluster');
const path = subject('The path');
const leftOut = subject('What a plan leaves out');
const installer = subject('Installers');
const removals = subject('What Kubernetes removes');
const health = subject('The state of the cluster');
const drain = subject('Draining');
const node = subject('Installing and rebooting');
const config = subject('Machine configs and components');
const manifests = subject('The manifest sync');
const safeguards = subject('Safeguards');
const run = subject('The run');
const fleet = subject('Fleets');
const local = subject('The command line and the worker');

/** Every reason that a finding can have. They are public, so none is ever renamed. */
export const REASONS = {
  InvalidRequest: request('The [request](request.md) is malformed, or is a dry run that was sent to a real one'),
  NoRequest: request('The workflow was started with no input, and no `request` signal came within 10 seconds'),
  WrongWorkflowId: request('The workflow ID is not that of the cluster or fleet that the input names'),
  DocumentIgnored: request('A document in a request file does not describe an upgrade'),
  TupprFieldIgnored: request('A field of a [tuppr resource](tuppr.md) has no effect in Belay'),
  TupprFieldDiffers: request('Belay treats a field of a [tuppr resource](tuppr.md) otherwise than tuppr does'),
  KSailFieldIgnored: request('A field of a KSail cluster file has no effect in Belay'),
  KSailVersionUnpinned: request(
    'A KSail cluster file pins no version of Talos, or none of Kubernetes, so that one is not upgraded',
  ),
  InvalidAnnotation: request('An annotation on a Node has a value that Belay cannot use', ONCE_MENDED),

  Unreachable: access(
    'A node, the Kubernetes API or Temporal does not answer. A worker that is down is planned from its Node, and gets its installer once it answers. `skip` a dead node to go on without it',
    BY_ITSELF,
  ),
  TalosconfigUnreadable: access('The talosconfig is missing, malformed or encrypted', ON_RETRY),
  UnknownCluster: access('The talosconfig has no context for the cluster', ON_RETRY),
  OmniContext: access('The context signs its requests for Omni, which does its own upgrades', ON_RETRY),
  NoEndpoints: access('The context has no endpoints', ON_RETRY),
  CredentialsExpired: access(
    "The context's certificate has expired. Replace the talosconfig: it is read again",
    BY_ITSELF,
  ),
  InsufficientRole: access("The context's certificate lacks the role `os:admin`", ON_RETRY),
  BadKubeconfig: access('The kubeconfig cannot be read', ON_RETRY),
  Forbidden: access("Talos or Kubernetes does not allow a call with Belay's credentials", ON_RETRY),
  WrongCluster: access('The context now leads to another cluster than the one that the run began on', ON_RETRY),
  TalosRefused: access('Talos will not take a call', ON_RETRY),
  TalosError: access('A call to Talos failed in a way that may pass', BY_ITSELF),
  UnexpectedResource: access('Talos returned a resource in a form that Belay does not know', ON_RETRY),
  KubernetesError: access(
    'The API server answered with an error',
    'By itself if the error may pass, as a timeout or a 503 may. Otherwise on `retry`',
  ),
  Conflict: access('Something else keeps changing an object while Belay writes it', BY_ITSELF),
  FactUnreadable: access(
    "A node answers, but a fact that the upgrade depends on, such as etcd's version, cannot be read",
    BY_ITSELF,
  ),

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

  NotSelected: leftOut('`nodes.selector` does not match these nodes'),
  Held: leftOut('An annotation holds these nodes at their versions'),
  Pinned: leftOut('An annotation pins a node to another Talos version than the target'),
  Skipped: leftOut('An operator skipped a node, a safeguard or a cluster of a fleet'),
  JoinedLate: leftOut('These nodes joined too late for this run'),
  NotTalos: leftOut('These nodes are not known to run Talos'),
  HopLeftOut: leftOut('A Kubernetes hop is left out, because a skipped node stands in its way'),
  ControlPlaneLost: leftOut('A skipped control plane is down, so no other reboots and no Kubernetes hop runs'),
  NodeMidUpgrade: leftOut(
    'A node was skipped past its point of no return. No Kubernetes hop runs while it keeps its claim, which a plan shows as `HopLeftOut`',
  ),

  InstallerUnknown: installer('Belay cannot tell which installer a node needs', ONCE_MENDED),
  InstallerNotPublished: installer('The stock installer is not published for this version', ONCE_MENDED),
  WrongInstallerFlavour: installer(
    "The installer does not suit the node's platform, board or Secure Boot, or would drop its schematic",
    ONCE_MENDED,
  ),
  ExtensionsWouldBeLost: installer("The installer would remove the node's extensions", ONCE_MENDED),
  InstallConfigInvalid: installer(
    "A `metal` node's `machine.install` is absent or names no disk, which the installer refuses",
    ONCE_MENDED,
  ),
  InstallerInDoubt: installer('The installer that was chosen may not match what the node runs'),
  SchematicChanges: installer('The upgrade gives nodes another schematic'),
  LegacyUpgrade: installer(
    "Belay uses the legacy upgrade call, because the lifecycle API would drop a node's kernel arguments",
  ),
  StagedUpgrade: installer(
    'Belay stages the upgrade, at the cost of one more boot, to avoid a fault of the running release',
  ),

  RemovedFlag: removals('A machine config passes a component a flag that a minor on the path no longer has'),
  RemovedFeatureGate: removals('A machine config sets a feature gate that a minor on the path no longer has'),
  RemovedAdmissionPlugin: removals('A machine config names an admission plugin that a minor on the path no longer has'),
  RemovedApiVersion: removals("An API server's `runtime-config` names an API version that goes"),
  ApiVersionNotEnabled: removals("An API server's `runtime-config` lacks an API version that a feature gate will need"),
  RemovedApi: removals(
    'Objects exist under an API that goes without a successor. For other alpha APIs, this is only a warning',
  ),
  RemovedApiInManifest: removals('A bootstrap manifest uses an API that goes'),
  DeprecatedApiInUse: removals('Since an API server last started, some client has called an API that goes'),

  ControlPlaneUnreachable: health(
    'A control plane is down, which refuses a plan. It is only a warning while a control plane holds a claim, so that a new run can adopt it',
  ),
  EtcdUnhealthy: health(
    'An etcd member is down or has not rejoined, so no control plane may go down. A plan treats it like `ControlPlaneUnreachable`',
    BY_ITSELF,
  ),
  ControlPlaneSettling: health(
    'Another control plane was unwell a moment ago, so it is [no cover](reliability.md#one-node) for this one',
    BY_ITSELF,
  ),
  LastApiServer: health(
    'No other API server is seen to serve, so there is [no cover](reliability.md#one-node) for this control plane. That also refuses a plan',
    BY_ITSELF,
  ),
  NodeNotReady: health('A Node is not Ready when the plan is made'),
  TalosNotReady: health('Talos does not call a node ready. It can be upgraded all the same'),
  WorkerDown: health(
    'A worker is not Ready, and counts against `maxUnavailable`. `skip` it to go on without it',
    BY_ITSELF,
  ),
  WorkerCordoned: health('A worker that someone else cordoned counts against `maxUnavailable`', BY_ITSELF),
  NodeRenamed: health(
    "The machine at a Node's address has another name, or came back under one",
    'By itself, once the old Node is deleted',
  ),
  NodeDown: health(
    'A node does not answer, or is not Ready. If the run has changed it, nothing else starts. If not, the run ends `partial`',
    'By itself, or on `skip`',
  ),
  NodeRemoved: health('A Node was deleted. The run goes on without it'),
  NotChecked: health('A preflight check could not be made'),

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

  Pulling: node('A node is pulling its images', BY_ITSELF),
  ImageUnavailable: node(
    'A node cannot pull an image: it does not exist, or the registry refuses',
    'On `retry`, or a corrected request',
  ),
  PullStalled: node('A pull did not finish in the 20 minutes that Talos allows', 'On `retry`, or a corrected request'),
  NodeBusy: node('Talos is in another stage than `running`, so the install is held back', BY_ITSELF),
  Installing: node('A node is running its installer', BY_ITSELF),
  UpgradeIgnored: node('Talos accepted the upgrade, but did not start it', BY_ITSELF),
  InstallOutcomeUnknown: node(
    "The installer's reply was lost, and the node's log does not tell. `retry` reboots it, and installs only if the old version comes up",
    ON_RETRY,
  ),
  InstallFailed: node(
    'The installer failed. The node runs its old version, and is back in service. No later run installs that image on it unasked',
    'On `retry`, or a request for another image',
  ),
  Rebooting: node('A node is on its way down, or is down for its reboot'),
  NeverWentDown: node('The node is stuck before its reboot. Look at its console', BY_ITSELF),
  NeverCameBack: node('The node went down, and has not come back. Look at its console', BY_ITSELF),
  NotReady: node('The node is up after its reboot, but is not ready', BY_ITSELF),
  NodeLost: node(
    'A Node was deleted after its point of no return and before it was verified, or is a control plane that the run has changed',
    'By itself if the Node comes back. Otherwise on `skip`',
  ),
  RolledBack: node(
    'The node came back on its old version, or went back to it after it was verified. It is in service. No later run installs that image on it unasked',
    'On `retry`, or a request for another image',
  ),
  WrongSchematic: node(
    'The node runs the new version without its extensions, and stays cordoned. Install the right image with talosctl, or [remove its claim](operating.md#recovering-a-mixed-cluster) and start again to accept it',
    BY_ITSELF,
  ),
  Regressed: node(
    'The node came back as another platform, or without a kernel argument that its config asks for, and stays cordoned. Install the right image with talosctl, take the argument out of the config, or `skip` the node',
    BY_ITSELF,
  ),
  StillNotReady: node('A node is upgraded, and Talos reports the same faults as before'),
  EarlierFailure: node("A node's claim records a rollback or a failed install"),
  ClaimRemoved: node('Someone removed the claim of a node that the run was working on. The run went by its own record'),
  ClaimUnreadable: node(
    'A Node has a [claim](reliability.md#the-claim) that this version cannot read',
    'On `retry`, once it is removed',
  ),

  NoMachineConfig: config('A node has not loaded its machine config', BY_ITSELF),
  ConfigUnreadable: config('A machine config cannot be parsed', ON_RETRY),
  ConfigPending: config(
    'A node has a staged or a try-mode config. An apply would erase the first and make the second permanent',
    ON_RETRY,
  ),
  ConfigNotEditable: config(
    'The image or its section has a YAML anchor that other keys use. A section that is itself an alias is spelled out instead',
    ON_RETRY,
  ),
  ConfigRejected: config(
    'Talos refused the config. Its answer can quote the config, so only known causes are shown. The command is a dry run that shows the rest',
    'By itself if the error may pass. Otherwise on `retry`',
  ),
  ConfigNotApplied: config(
    'A node took a new config, but does not show it. Something else may be writing it too',
    BY_ITSELF,
  ),
  ConfigReverted: config("Someone changed a component's image after Belay set it", ON_RETRY),
  ImagesWillBePinned: config(
    'A config has no image for a component, so Belay writes in the running one before Talos moves',
  ),
  ImageUnknown: config('A config has no image for a component, and Talos does not show which one runs', BY_ITSELF),
  InstallImageBehind: config("After an upgrade, the installer image in the node's config could not be set"),
  ComponentNotReady: config('A Kubernetes component is not ready with its new image', BY_ITSELF),

  ManifestDiffers: manifests('The [sync](kubernetes.md#the-manifest-sync) will create, change or delete an object'),
  ManifestsUnchecked: manifests('The plan could not compare the bootstrap manifests with the cluster'),
  ManifestsNotReady: manifests("Talos' manifests are not ready for the new version yet", BY_ITSELF),
  ManifestWaiting: manifests('An object cannot be synced yet', BY_ITSELF),
  ManifestRejected: manifests('A manifest is malformed, or Kubernetes rejects it', ON_RETRY),
  ManifestReplaced: manifests('An object was replaced whole, since its update was rejected'),
  ManifestRecreated: manifests('An object was deleted and created anew, since its update was rejected'),
  ManifestPruned: manifests("An object was deleted, since it is no longer among Talos' manifests"),
  NotPruned: manifests(
    "An object that is no longer among Talos' manifests stays, or there is no inventory to prune by",
  ),
  WorkloadNotReady: manifests('A workload of the manifests has not rolled out', BY_ITSELF),

  HealthCheckFalse: safeguards('A [health check](production.md#health-checks) is false', BY_ITSELF),
  HealthCheckError: safeguards(
    'A [health check](production.md#health-checks) cannot be evaluated, as with a missing field or a kind that is not served',
    BY_ITSELF,
  ),
  Soaking: safeguards(
    'The health checks must keep passing for `nodes.soak`, or a wave of a fleet soaks. `skip` ends the soak',
  ),
  OutsideWindow: safeguards('No maintenance window is open. `run-now` ignores the windows'),
  HookRunning: safeguards("A hook's Job has not finished", BY_ITSELF),
  HookFailed: safeguards("A hook's Job failed or ran out of time. Only a before hook blocks", 'On `retry` or `skip`'),
  SnapshotRunning: safeguards('An etcd snapshot is being saved', BY_ITSELF),
  SnapshotCorrupt: safeguards('An etcd snapshot did not match its checksum, and was thrown away', BY_ITSELF),
  SnapshotFailed: safeguards('The worker cannot write an etcd snapshot', 'On `retry` or `skip`'),
  SilencesNotConfigured: safeguards('The request has silences, but the worker has no Alertmanager address'),
  SilenceFailed: safeguards('Alertmanager did not take a silence'),
  SilenceExpired: safeguards('A silence has reached its `maxDuration`, so its alerts fire again'),
  NotificationFailed: safeguards('A receiver did not take a notification'),

  Locked: run('Another run holds [the lock](operating.md#the-lock)', BY_ITSELF),
  LockLost: run('The lock was cleared or taken, so the run fails before its next change'),
  TupprActive: run('As the run starts, a tuppr upgrade is under way or about to be. Suspend it', BY_ITSELF),
  WorkerError: run("An activity keeps failing. Read the worker's log", BY_ITSELF),
  SignalIgnored: run('A signal was misspelt, could not be decoded, or had nothing to act on'),
  ClusterKeepsChanging: run(
    'Nodes are still behind after three passes of one stage, or a node is never as it was planned. They are left for another run',
  ),
  NotConverging: run('The same, of something that cannot be left out. The run fails'),
  LeftInCluster: run('An abort, a skip or a failure has left a claim, a cordon, a half-done hop or the lock behind'),
  Aborted: run('An operator aborted or cancelled the run'),
  Terminated: run('The workflow was terminated, so it cleaned nothing up'),
  Refused: run('The run was refused before it touched anything, and its own problems cannot be read'),
  Failed: run('The run failed with an error that has no reason of its own'),

  InvalidFleet: fleet('The [fleet](fleets.md) is malformed'),
  SameCluster: fleet('Two names in the fleet lead to one cluster'),
  NotPlanned: fleet('The worker failed to plan a cluster, so the fleet is refused'),
  Approval: fleet('A wave waits for `approve`'),
  OtherRun: fleet("A cluster has a run that the fleet did not start. The fleet's own comes after it"),
  ClusterHeld: fleet(
    "A cluster's run is paused, waiting, blocked or aborting, and gives no cause",
    "When the cluster's run does",
  ),
  ClusterFailed: fleet("A cluster's run failed", 'On `retry` or `skip`'),
  ClusterAborted: fleet("A cluster's run was aborted", 'On `retry` or `skip`'),
  ClusterPartial: fleet("A cluster's run left out more than its selector asked for", 'On `retry` or `skip`'),
  TargetChanged: fleet("A cluster's run was given another target, and ended there", 'On `retry` or `skip`'),
  RunLost: fleet("Temporal no longer has a cluster's run, so how it ended is unknown", 'On `retry` or `skip`'),
  StillAborting: fleet("The fleet has ended before a cluster's aborted run did"),

  NoWorker: local('No worker polls the task queue, or none answers'),
  WorkflowTaskFailing: local(
    "A worker has the run, but fails on its history, so no signal is obeyed. Read the worker's log, and go back to the version that began the run",
  ),
  PausedInTemporal: local(
    'Someone ran `temporal workflow pause`, which also holds a node in mid-upgrade. `temporal workflow unpause` lifts it. The `pause` signal is the safe way to stop',
  ),
  TemporalUnreachable: local('Temporal does not answer, and the client keeps trying'),
  InvalidSetting: local('A flag or a `BELAY_` variable has a value that cannot be used'),
  CannotListen: local('The worker cannot serve its metrics and probes at the address of `--listen`'),
  PortInUse: local("Something else listens on the embedded Temporal's port"),
  StateLocked: local('Another process runs the embedded Temporal in the same state directory'),
};

/** A stable CamelCase word that says what a finding is about, such as `DisruptionBudget`. */
export type Reason = keyof typeof REASONS;

/** For a reason that arrives as a plain string, such as the `type` of a failure. */
export function isReason(value: unknown): value is Reason {
  return typeof value === 'string' && Object.hasOwn(REASONS, value);
}

function subject(name: string): (meaning: string, goesOn?: string) => ReasonEntry {
  return (meaning, goesOn) => ({ subject: name, meaning, goesOn });
}
