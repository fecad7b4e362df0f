# The base, scaled by demand. Needs KEDA and the Prometheus Operator.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../base
  - scaling.yaml
patches:
  # Otherwise each apply would undo the scaling.
  - target: {kind: StatefulSet, name: browserpool}
    patch: '[{"op": "remove", "path": "/spec/replicas"}]'
