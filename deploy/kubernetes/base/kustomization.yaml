# Needs an image and a Secret named browserpool: see docs/deploy.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - nodes.yaml
  - redis.yaml
configMapGenerator:
  - name: browserpool
    literals:
      - BROWSERPOOL_CAPACITY=10
      - BROWSERPOOL_MAX_BROWSER_MEMORY=3GiB
      - BROWSERPOOL_DRAIN_TIMEOUT=60s
