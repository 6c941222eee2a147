# One of tuppr's resources, which Belay reads as it is:
#   belay plan -f talos-upgrade.yaml -f kubernetes-upgrade.yaml
apiVersion: tuppr.home-operations.com/v1alpha1
kind: TalosUpgrade
metadata:
  name: attic
spec:
  talos:
    # renovate: datasource=github-releases depName=siderolabs/talos
    version: v1.13.9
  policy:
    rebootMode: powercycle
    timeout: 25m
  healthChecks:
    - apiVersion: v1
      kind: Node
      expr: status.conditions.exists(c, c.type == "DiskPressure" && c.status == "False")
  maintenance:
    windows:
      - start: 30 1 * * 6
        duration: 3h
        timezone: Europe/Lisbon
