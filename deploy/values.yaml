# The cluster is served under this name, on the task queue cluster-upgrade-<clusterName>. An outside Temporal needs one.
# Default with the embedded one: cluster.
clusterName: ""

image:
  # A released chart names its own image. From a checkout, build the Dockerfile and push it to a registry of yours.
  repository: ""
  # Default: the chart's appVersion.
  tag: ""
  # Such as sha256:…. It outranks the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Whether to keep the cluster at the versions in its ClusterUpgrade. Default: yes, unless another release does already.
watch: null
# Whether this release installs and updates the definition of ClusterUpgrade. Uninstalling never deletes it.
# Default: yes if it watches, unless the definition came from elsewhere.
crd: null

# An outside Temporal, in place of the embedded one.
temporal:
  # HOST:PORT. Give an API key or TLS settings as TEMPORAL_* variables, through envFrom.
  address: ""
  namespace: default

# Runs Temporal inside the worker's pod, on loopback, with its database and the etcd snapshots on a volume.
embedded:
  # Default: yes, unless temporal.address is set.
  enabled: null
  # Whether the volume may be tied to one node. The pod then tolerates the cordon: once its own drain had evicted it,
  # it could otherwise never run again. With storage that follows the pod, such as Ceph or Longhorn, it still moves away.
  nodeLocal: true
  size: 10Gi
  # Default: the cluster's default class. For a cluster that has none, see examples/local-volume.yaml.
  storageClass: ""
  # A PersistentVolumeClaim to use instead of the chart's own.
  existingClaim: ""

# A Secret with a talosconfig under the key `config`. Without one, the chart asks Talos for a ServiceAccount.
talosconfigSecret: ""

# With an outside Temporal, one worker carries on while the other is drained. The embedded mode runs one at most.
replicas: 2

# Flags of `belay worker` in camel case, such as trustRequests, hookNamespace, alertmanagerUrl or snapshotDir.
settings: {}
# More variables, such as [{name: HTTPS_PROXY, value: http://proxy:3128}]
env: []
# For variables that hold a token, such as BELAY_NOTIFY_SLACK or TEMPORAL_API_KEY: [{secretRef: {name: belay}}]
envFrom: []
volumes: []
volumeMounts: []

# These need the Prometheus Operator's CRDs.
monitoring:
  podMonitor: false
  alerts: false
  # Whatever your Prometheus selects them by.
  labels: {}

# The memory of a worker at rest with its Temporal, and enough CPU for its heartbeats on a busy node.
resources:
  requests: { cpu: 50m, memory: 352Mi }
# A worker that finds no room after its own drain leaves the upgrade standing. A high priority makes room.
priorityClassName: ""
nodeSelector: {}
tolerations:
  # In a cluster with one worker node, a control plane is the only place to go.
  - { key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule }
# Replaces the default, which spreads the workers over nodes. The embedded pod keeps its own rules beside yours.
affinity: {}
podAnnotations: {}
podLabels: {}
