apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: browserpool-redis
spec:
  serviceName: browserpool-redis
  selector:
    matchLabels: {app.kubernetes.io/name: browserpool-redis}
  template:
    metadata:
      labels: {app.kubernetes.io/name: browserpool-redis}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        fsGroup: 999
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: redis
          image: docker.io/library/redis:7-alpine
          command: [sh, -c, 'exec redis-server --appendonly yes --maxmemory 512mb --maxmemory-policy noeviction --requirepass "$REDISCLI_AUTH"']
          env:
            - name: REDISCLI_AUTH
              valueFrom:
                secretKeyRef: {name: browserpool, key: redis-password}
          ports:
            - {name: redis, containerPort: 6379}
          readinessProbe:
            exec:
              command: [sh, -c, redis-cli ping | grep -q PONG]
            periodSeconds: 2
            timeoutSeconds: 3
          resources:
            requests: {cpu: 100m, memory: 1Gi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 4Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: browserpool-redis
spec:
  selector: {app.kubernetes.io/name: browserpool-redis}
  ports:
    - {name: redis, port: 6379, targetPort: redis}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: browserpool-redis
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: browserpool-redis}
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: browserpool}
      ports:
        - port: redis
