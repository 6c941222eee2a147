# yaml-language-server: $schema=../schema/request.schema.json
#
# A large cluster, upgraded on weekday nights, a tenth of its workers at a time.
cluster: prod
talos:
  # renovate: datasource=github-releases depName=siderolabs/talos
  version: v1.13.9
kubernetes:
  # renovate: datasource=docker depName=ghcr.io/siderolabs/kubelet
  version: v1.34.3
  drain: true
  manifests:
    # Turn this off where GitOps has taken over what Talos first installed, such as the CNI.
    sync: true

nodes:
  maxUnavailable: 10%
  timeout: 20m
  soak: 5m

drain:
  timeout: 30m

healthChecks:
  - description: The ingress controller is at full strength
    apiVersion: apps/v1
    kind: Deployment
    namespace: ingress
    labelSelector:
      matchLabels:
        app.kubernetes.io/component: controller
    expr: status.?readyReplicas.orValue(0) >= object.spec.replicas
  - description: Every database has all its instances
    apiVersion: postgresql.cnpg.io/v1
    kind: Cluster
    expr: status.?readyInstances.orValue(0) == object.spec.instances
    timeout: 1h

windows:
  - start: 0 22 * * MON-THU
    duration: 6h
    timezone: America/New_York

hooks:
  beforeNode:
    - name: leave-load-balancer
      image: curlimages/curl:8.16.0
      args: [-fsS, -X, DELETE, "http://balancer.infra.svc/members/$(BELAY_NODE)"]
  afterNode:
    - name: join-load-balancer
      image: curlimages/curl:8.16.0
      args: [-fsS, -X, PUT, "http://balancer.infra.svc/members/$(BELAY_NODE)"]
      backoffLimit: 3

silences:
  - matchers:
      - { name: cluster, value: prod }
      - { name: alertname, matchType: "=~", value: KubeNodeNotReady|KubeNodeUnreachable|KubeletDown }
    maxDuration: 6h
