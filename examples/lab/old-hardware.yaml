# Machines that an upgrade can hurt without a word: kernel arguments on GRUB, and a cloud node that boots a UKI.
talos: v1.13.5
nodes:
  - { name: cp-1, role: controlplane }
  - name: nas
    role: worker
    pullTime: 10s
    configPatch: { machine: { install: { extraKernelArgs: [intel_iommu=on] } } }
  - { name: edge, role: worker, platform: hcloud, bootloader: sd-boot }
