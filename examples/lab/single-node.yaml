# One machine whose config pins no Kubernetes image, so that an OS upgrade alone would move Kubernetes too.
talos: v1.11.6
nodes:
  - name: home
    role: controlplane
    configPatch:
      machine: { kubelet: { image: null } }
      cluster:
        apiServer: { image: null }
        controllerManager: { image: null }
        scheduler: { image: null }
        proxy: { image: null }
