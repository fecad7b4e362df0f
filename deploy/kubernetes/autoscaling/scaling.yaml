apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: browserpool
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: {app.kubernetes.io/name: browserpool}
  podMetricsEndpoints:
    - port: http
      interval: 15s
      authorization:
        credentials: {name: browserpool, key: token}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: browserpool
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: StatefulSet, name: browserpool}
  minReplicaCount: 2
  maxReplicaCount: 20
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleDown:
          stabilizationWindowSeconds: 600
          policies:
            - {type: Pods, value: 1, periodSeconds: 120}
  triggers:
    - type: prometheus
      metadata:
        serverAddress: http://prometheus-operated.monitoring:9090
        # Waiters plus sessions. By the queue alone, a full fleet with nobody waiting would shrink.
        query: max(browserpool_queue_depth{job="browserpool"} + browserpool_sessions{job="browserpool"})
        threshold: "8" # for each pod: 80% of its capacity
        ignoreNullValues: "false" # the metrics are absent while Redis is away
