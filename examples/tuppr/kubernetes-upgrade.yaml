apiVersion: tuppr.home-operations.com/v1alpha1
kind: KubernetesUpgrade
metadata:
  name: attic
spec:
  kubernetes:
    # renovate: datasource=docker depName=ghcr.io/siderolabs/kubelet
    version: v1.34.3
  healthChecks:
    - apiVersion: apps/v1
      kind: Deployment
      namespace: kube-system
      name: coredns
      expr: has(status.availableReplicas) && status.availableReplicas > 0
  maintenance:
    windows:
      - start: 30 1 * * 6
        duration: 3h
        timezone: Europe/Lisbon
