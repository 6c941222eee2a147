apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: belay
resources: [job.yaml]
# The ConfigMap's name holds a hash of the file, so a new version makes a new Job.
configMapGenerator:
  - name: belay-request
    files: [upgrade.yaml]
