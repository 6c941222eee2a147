# talhelper's file. Belay takes the cluster's name and the two pins, with their values from talenv.yaml beside it:
#   belay plan -f talconfig.yaml
clusterName: cellar
talosVersion: ${talosVersion}
kubernetesVersion: ${kubernetesVersion}
endpoint: https://192.0.2.10:6443
nodes:
  - { hostname: barrel, ipAddress: 192.0.2.11, controlPlane: true, installDisk: /dev/nvme0n1 }
  - { hostname: crate, ipAddress: 192.0.2.12, installDisk: /dev/sda }
