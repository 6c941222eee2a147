# A canary, then two production clusters. Each name is a context in the worker's talosconfig.
name: all
request:
  talos:
    # renovate: datasource=github-releases depName=siderolabs/talos
    version: v1.13.9
  kubernetes:
    # renovate: datasource=docker depName=ghcr.io/siderolabs/kubelet
    version: v1.34.3
waves:
  - { clusters: [staging], soak: 1h }
  - { clusters: [eu, us], concurrency: 2, approval: true }
overrides:
  eu: { nodes: { maxUnavailable: "10%" } }
