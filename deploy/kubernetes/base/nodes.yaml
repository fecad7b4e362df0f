# A StatefulSet, so that each pod gets its data folder back.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: browserpool
spec:
  replicas: 2
  serviceName: browserpool
  podManagementPolicy: Parallel # a pod that is not ready must not hold up the others
  selector:
    matchLabels: {app.kubernetes.io/name: browserpool}
  template:
    metadata:
      labels: {app.kubernetes.io/name: browserpool}
    spec:
      terminationGracePeriodSeconds: 80 # preStop, the drain and 15 s
      automountServiceAccountToken: false
      # These would be BROWSERPOOL_* variables, which the node reads as settings.
      enableServiceLinks: false
      # No seccompProfile: RuntimeDefault forbids the namespaces of Chrome's sandbox.
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch # or each start would walk every profile
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: browserpool}
      containers:
        - name: browserpool
          image: browserpool
          ports:
            - {name: http, containerPort: 9222}
          envFrom:
            - configMapRef: {name: browserpool}
          env:
            - name: BROWSERPOOL_TOKEN
              valueFrom:
                secretKeyRef: {name: browserpool, key: token}
            - name: BROWSERPOOL_REDIS
              valueFrom:
                secretKeyRef: {name: browserpool, key: redis-url}
            - name: BROWSERPOOL_ADVERTISE
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 1
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 3
            failureThreshold: 2
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            # The Service stops sending clients before the node starts to refuse them.
            preStop:
              exec:
                command: [sleep, "5"]
          resources:
            requests: {cpu: "2", memory: 4Gi}
            limits: {memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/browserpool}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: tmp # holds Chrome's shared memory
          emptyDir: {medium: Memory}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: browserpool
spec:
  selector: {app.kubernetes.io/name: browserpool}
  ports:
    - {name: http, port: 9222, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: browserpool
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: browserpool}
