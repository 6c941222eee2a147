# Three control planes and three workers that do not all run the same image.
talos: v1.12.6
kubernetes: v1.33.4
nodes:
  - { name: cp, role: controlplane, count: 3 }
  - { name: w, role: worker, count: 2, labels: { zone: a } }
  - name: gpu.internal.example
    role: worker
    hostname: gpu
    talos: v1.12.1
    schematic: 613e1592b2da41ae5e265e8789429f22e121aab91cb4deb6bc3c0b6262961245
    secureBoot: true
    labels: { zone: b }
    # The config still names the image that the machine was first installed with.
    configPatch: { machine: { install: { image: "ghcr.io/siderolabs/installer:v1.9.0" } } }
