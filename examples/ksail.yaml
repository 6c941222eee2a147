# A KSail cluster file. Belay takes the cluster's name, the two pins and the timeouts:
#   belay plan -f ksail.yaml
apiVersion: ksail.io/v1alpha1
kind: Cluster
metadata:
  name: staging
spec:
  cluster:
    distribution: Talos
    provider: Hetzner
    controlPlanes: 3
    workers: 2
    # renovate: datasource=docker depName=ghcr.io/siderolabs/kubelet
    kubernetesVersion: v1.34.3
    talos:
      # renovate: datasource=github-releases depName=siderolabs/talos
      version: v1.13.9
      drainTimeout: 20m
      storageHealthTimeout: 30m
