# topf's file. Belay takes the cluster's name and the two pins:
#   belay plan -f topf.yaml
clusterName: shed
clusterEndpoint: https://192.0.2.20:6443
# renovate: datasource=github-releases depName=siderolabs/talos
talosVersion: v1.13.9
# renovate: datasource=docker depName=ghcr.io/siderolabs/kubelet
kubernetesVersion: v1.34.3
nodes:
  - { host: rake, ip: 192.0.2.21, role: control-plane }
  - { host: spade, ip: 192.0.2.22, role: worker }
