# yaml-language-server: $schema=../schema/request.schema.json
#
# A homelab with Rook Ceph. No node starts until Ceph has recovered from the last one, and Ceph does not rebalance
# while nodes reboot. Run the worker with rook-ceph as its hook namespace: the hooks use Rook's own credentials.
talos:
  # renovate: datasource=github-releases depName=siderolabs/talos
  version: v1.13.9
  rebootMode: powercycle
kubernetes:
  # renovate: datasource=docker depName=ghcr.io/siderolabs/kubelet
  version: v1.34.3

nodes:
  soak: 2m

healthChecks:
  # Ceph reports HEALTH_WARN while noout is set, so that one warning is let through.
  - description: Ceph is healthy, apart from its flags
    apiVersion: ceph.rook.io/v1
    kind: CephCluster
    namespace: rook-ceph
    name: rook-ceph
    expr: >-
      status.ceph.health == "HEALTH_OK" ||
      status.ceph.details.all(warning, warning == "OSDMAP_FLAGS")
    timeout: 45m
  - description: Every OSD is up
    apiVersion: apps/v1
    kind: Deployment
    namespace: rook-ceph
    labelSelector: app=rook-ceph-osd
    expr: has(status.readyReplicas) && status.readyReplicas == object.spec.replicas

windows:
  - start: 0 2 * * SUN
    duration: 4h
    timezone: Europe/Berlin

hooks:
  beforeRun:
    - &ceph
      name: set-noout
      image: quay.io/ceph/ceph:v19.2.3
      command:
        - sh
        - -ec
        - |
          printf '[%s]\nkey = %s\n' "$CEPH_USER" "$CEPH_KEY" > /tmp/keyring
          monitors=`echo "$CEPH_MONITORS" | sed 's/[a-z0-9_-]*=//g'`
          exec ceph --conf /dev/null --mon-host "$monitors" --name "$CEPH_USER" --keyring /tmp/keyring "$@"
        - ceph
      args: [osd, set, noout]
      env:
        - name: CEPH_USER
          valueFrom: { secretKeyRef: { name: rook-ceph-mon, key: ceph-username } }
        - name: CEPH_KEY
          valueFrom: { secretKeyRef: { name: rook-ceph-mon, key: ceph-secret } }
        - name: CEPH_MONITORS
          valueFrom: { configMapKeyRef: { name: rook-ceph-mon-endpoints, key: data } }
      activeDeadlineSeconds: 300
  afterRun:
    - <<: *ceph
      name: unset-noout
      args: [osd, unset, noout]
      backoffLimit: 3
