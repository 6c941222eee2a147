# yaml-language-server: $schema=../schema/request.schema.json
#
# One machine. Belay neither cordons nor drains a cluster of one node, and the run resumes after the reboot.
talos:
  # renovate: datasource=github-releases depName=siderolabs/talos
  version: v1.13.9
  # Up to Talos 1.12 an upgrade drains the node by itself, unless it is staged. Staging costs one more boot.
  stage: true
kubernetes:
  # renovate: datasource=docker depName=ghcr.io/siderolabs/kubelet
  version: v1.34.3

healthChecks:
  - description: Cluster DNS is up
    apiVersion: apps/v1
    kind: Deployment
    namespace: kube-system
    name: coredns
    expr: status.conditions.exists(c, c.type == "Available" && c.status == "True")
